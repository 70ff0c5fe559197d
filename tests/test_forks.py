import threading

from consensus import Council, forks


def test_a_fork_waits_for_a_reader_but_not_for_the_apps_function_within_it():
    """That function may itself be waiting for the thread that forks."""
    waited_for = []

    def is_waited_for():
        return threading.get_ident() in forks._waited_for

    def key(value):
        waited_for.append(is_waited_for())
        return value

    assert Council([lambda request: "yes"], answer=str, agree_on=key).decide_sync("Go?").value == "yes"
    assert set(waited_for) == {False}
    with forks.delaying_forks():
        with forks.letting_forks_pass():
            assert not is_waited_for()
        assert is_waited_for()
