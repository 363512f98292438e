from sidecar.retry import Backoff


def test_pauses_double_up_to_a_limit_and_differ():
    backoff = Backoff(1, 8)
    pauses = [backoff.pause() for _ in range(6)]
    assert all(top / 2 <= pause <= top for pause, top in zip(pauses, [1, 2, 4, 8, 8, 8], strict=True))
    assert len(set(pauses)) == 6
    backoff.reset()
    assert backoff.pause() <= 1
