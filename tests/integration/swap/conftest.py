import os

import pytest


@pytest.fixture
def in_namespace(overspill):
    """Gives the job a mount namespace of its own, in which a command has been run."""

    def after(command):
        user = [] if os.getuid() == 0 else ["--map-root-user"]
        unshare = ["unshare", *user, "--mount", "sh", "-c", f'{command} && exec "$@"', "sh"]
        overspill.wrapper = [*unshare, *overspill.wrapper]
        if overspill.call("--version").status != 0:
            give_up = pytest.fail if os.environ.get("REQUIRE_BACKENDS") else pytest.skip
            give_up("this user may not mount")
        return overspill

    return after
