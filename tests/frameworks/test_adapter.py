from evaluator import Guard
from evaluator.base import limits
from evaluator.frameworks.adapter import Adapter
from tests.frameworks.shop import write_policy


def test_shadow_mode_remembers_only_its_latest_warnings(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(limits, "CONVERSATIONS", 2)
    guard = Guard.from_file(write_policy(tmp_path), mode="shadow", audit_log=tmp_path / "log")
    adapter = Adapter(guard, (), False, None, False)
    caplog.clear()
    for chat in "aabca":
        adapter.refuse(chat, "hint")
    assert [message[0] for message in caplog.messages] == list("abca")
