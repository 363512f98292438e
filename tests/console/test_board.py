from sidecar.messages import Status
from sidecar.mqtt import Delivery, Disconnected
from tests.console.samples import alert, heard, identity, skill, summary, teams


def names(board):
    return [row.player.name for row in board.servers["s"].rows()]


def cases(board):
    return [(each.case, each.revision) for each in board.servers["s"].alerts()]


def test_old_ratings_fill_no_rows_but_serve_a_player_who_returns():
    board = heard(skill("Gone", match="m0", final=True), skill("Back", 1700, match="m0"), retained=True)
    assert names(board) == []
    heard(identity("Back", "Gone"), skill("Restored", match="m0", final=True), board=board)
    [row] = board.servers["s"].rows()
    assert (row.player.name, row.skill.rating) == ("Back", 1700)


def test_retained_ratings_of_the_running_match_join_the_table_best_first():
    board = heard(skill("Quiet", 1800), retained=True)
    assert names(heard(identity("Unrated", "X"), skill("Ann", -5), board=board)) == [
        "Quiet",
        "Ann",
        "Unrated",
    ]


def test_a_new_match_starts_an_empty_table_and_late_results_do_not_bring_the_old_one_back():
    board = heard(skill("Ann"), teams(["Ann"], ["Bob"]), skill("Ann", 1600, match="m2", revision=9))
    heard(skill("Ann", 1400, final=True, revision=8), teams(["Bob"], final=True), summary("Bob"), board=board)
    server = board.servers["s"]
    assert [(row.player.name, row.skill.rating, row.side) for row in server.rows()] == [("Ann", 1600, None)]
    assert (server.last_match.match, server.ended) == ("m1", False)


def test_a_match_goes_on_after_a_chapter():
    board = heard(skill("Ann", t=10), summary("Ann", t=600))
    assert board.servers["s"].ended
    assert not heard(skill("Ann", t=610), board=board).servers["s"].ended


def test_sides_show_only_when_confident_and_keep_their_letters():
    def sides(message):
        return {row.player.name: row.side for row in heard(message).servers["s"].rows()}

    assert sides(teams(["Ann"], ["Bob"], confidence=0.6)) == {"Ann": None, "Bob": None}
    assert set(sides(teams(["Ann"], ["Bob"])).values()) == {0, 1}
    assert sides(teams(["Ann"], ["Bob"])) == sides(teams(["Bob"], ["Ann"]))


def test_a_deleted_rating_takes_its_row_along():
    board = heard(skill("Ann"), skill("Bob"))
    board.hear(Delivery("s", skill("Ann").subtopic(), None))
    assert names(board) == ["Bob"]


def test_each_case_shows_its_highest_revision():
    board = heard(alert("a"), alert("b"), alert("a", revision=2, state="retracted"), alert("a"))
    assert cases(board) == [("a", 2), ("b", 1)]


def test_the_inbox_replaces_old_cases_but_not_those_that_overtook_it():
    board = heard(alert("erased"), Status(state="online"), alert("new"), alert("b", revision=2))
    news = board.servers["s"].take_inbox([alert("b"), alert("a")])
    assert [each.case for each in news] == ["a"]
    assert cases(board) == [("b", 2), ("new", 1), ("a", 1)]


def test_no_server_counts_as_online_without_a_broker():
    board = heard(Status(state="online"))
    board.hear(Disconnected("lost"))
    assert board.servers["s"].online is None
