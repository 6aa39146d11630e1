"""Overspill's adapter for frameworks. `overspill run` loads it by itself."""
