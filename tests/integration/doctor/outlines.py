"""Outlines of frameworks and of CUDA: real shared libraries and real imports, with no contents."""

import subprocess
import sys


def library(folder, soname, needs=(), cudnn=None, flags=()):
    """`cudnn` is what it says of its own version and of CUDA's."""
    folder.mkdir(parents=True, exist_ok=True)
    source = ""
    for name, value in zip(("cudnnGetVersion", "cudnnGetCudartVersion"), cudnn or ()):
        source += f".globl {name}\n{name}: mov ${value}, %eax\nret\n"
    command = ["cc", "-shared", "-nostdlib", "-xassembler", "-", "-xnone", "-Wl,--no-as-needed"]
    command += [*needs, *flags, f"-Wl,-z,noexecstack,-soname,{soname}", "-o", folder / soname]
    subprocess.run(command, input=source, text=True, check=True)
    return folder / soname


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


class Environment:
    """A Python that has only the packages that a test gives it."""

    def __init__(self, folder):
        self.site = folder / "site [1]"  # not a pattern, although it looks like one
        self.site.mkdir()
        script = f"#!/bin/sh\nPYTHONPATH='{self.site}' exec '{sys.executable}' -S \"$@\"\n"
        self.python = write(folder / "python", script)
        self.python.chmod(0o755)

    def package(self, name, code=""):
        write(self.site / name / "__init__.py", code)

    def tensorflow(self, version, build, code="", **linking):
        """As in the real one, importing it loads its library."""
        folder = self.site / "tensorflow"
        binary = library(folder, "libtensorflow_framework.so", **linking)
        self.package("tensorflow", f"import ctypes\nctypes.CDLL({str(binary)!r})\n{code}")
        write(folder / "python/platform/build_info.py", build)
        write(self.site / f"tensorflow_gpu-{version}.dist-info/METADATA", f"Version: {version}\n")

    def torch(self, cuda, architectures=None, result="1 / 0"):
        """`result` is what its computation on the GPU comes to."""
        write(self.site / "torch/version.py", f"cuda = {cuda!r}")
        code = f"""
class Anything:
    def __getattr__(self, name):
        return self
    def __call__(self, *arguments):
        return self
    __mul__ = __call__
    def __float__(self):
        return {result}
    def _cuda_getArchFlags(self):
        return {architectures!r}
__version__ = "2.0"
_C = ones = nn = Anything()
"""
        self.package("torch", code)
