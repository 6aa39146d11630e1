"""Loads the stand-in runtime before PyTorch, and replaces the CUDA kernels after it."""

import sys
from importlib.machinery import PathFinder


class Finder:
    def find_spec(self, name, path=None, target=None):
        spec = PathFinder.find_spec(name, path) if name in ("torch", "torchvision") else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def exec_module(module):
                import simulated_gpu

                load(module)
                simulated_gpu.replace_kernels()

            spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(sys.meta_path.index(PathFinder), Finder())
