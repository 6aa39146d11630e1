"""What happens under `overspill run` when the job has imported a framework."""

from types import ModuleType

from overspill import _caches, _native


def framework_loaded(framework: ModuleType) -> None:
    engine = _native.preloaded()
    if engine is not None:
        _caches.watch(engine, framework)
