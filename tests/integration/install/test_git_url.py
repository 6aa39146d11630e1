"""Installing from source, as the README does it."""

from harness import ROOT
from installing import call, check_pip_install


def test_pip_install(folder):
    """From a repository of its own, which has the working tree's changes too."""
    repository = folder / "overspill.git"
    call("git", "init", "--quiet", "--bare", repository)
    git = ["git", "--git-dir", repository, "--work-tree", ROOT]
    call(*git, "add", "--all", cwd=ROOT)
    call(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "-m", "test")
    check_pip_install(f"git+{repository.as_uri()}", folder)
