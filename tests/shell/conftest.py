from tests.hook.conftest import host, judge, rule_on  # noqa: F401
