import time
from email.utils import formatdate

from evaluator.models.endpoint import retry_after


def test_retry_after_is_a_number_or_a_date():
    assert 50 < retry_after(formatdate(time.time() + 100, usegmt=True)) <= 100
    assert [retry_after(text) for text in ("7", "", "soon", "-3", "nan")] == [7, 0, 0, 0, 0]
