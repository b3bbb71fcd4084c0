from tests.hook.conftest import host  # noqa: F401
from tests.proxy.conftest import rig  # noqa: F401
