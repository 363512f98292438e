"""live.js, in a browser, on pages that the test writes."""

import pytest
from playwright.sync_api import expect

from sidecar.console.web.templating import STATIC
from tests.support.browser import chromium, tab

pytestmark = pytest.mark.browser
ADDRESS = "http://127.0.0.1:1"  # never reached: the test answers every request


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser):
    """Sets the live part and has the page fetch it."""
    part = [""]

    def answer(route):
        body = f'<main id="page"><div id="part" data-live>{part[0]}</div></main>'
        banners = '<p id="lost" hidden data-still>Lost</p><p id="paused" hidden>Paused</p>'
        route.fulfill(content_type="text/html", body=banners + body)

    with tab(browser, ADDRESS) as page:
        page.route(f"{ADDRESS}/**", answer)
        page.route(f"{ADDRESS}/connection", lambda _: None)  # unanswered, so that only the test refreshes
        page.goto("/")
        page.add_script_tag(path=STATIC / "live.js")

        def show(html):
            part[0] = html
            page.evaluate("refresh()")
            return page

        yield show


def test_a_refresh_leaves_what_did_not_change_and_draws_the_rest(show):
    page = show(
        '<a href="/a">1</a><details><summary>s</summary></details><svg><rect x="1" y="1"/></svg><b>x</b>'
    )
    page.click("summary")
    link = page.query_selector("a")
    link.focus()
    show('<a href="/a">2</a><details><summary>s</summary></details><svg><rect x="2"/><line/></svg>')
    assert link.evaluate("link => link === document.activeElement")
    assert page.inner_html("#part") == (
        '<a href="/a">2</a><details open=""><summary>s</summary></details>'
        '<svg><rect x="2"></rect><line></line></svg>'
    )


def test_a_link_never_turns_into_another_under_the_keyboard(show):
    page = show('<a href="/a">a</a>')
    page.focus("a")
    show('<a href="/new">new</a><a href="/a">a</a>')
    expect(page.locator("a[href='/a']")).to_be_focused()


def test_what_is_being_typed_is_kept(show):
    page = show('<input type="search"><b>1</b>')
    page.fill("input", "half a wo")
    show('<b>2</b><input type="search">')
    expect(page.locator("input")).to_have_value("half a wo")
    page.fill("input", "")
    expect(show('<b>2</b><input type="search">').locator("b")).to_have_text("2")


def test_a_selection_that_holds_the_page_back_is_said(show):
    page = show("<b>1</b>")
    page.locator("b").select_text()
    expect(show("<b>1</b>").locator("#paused")).to_be_hidden()
    expect(show("<b>2</b>").locator("#paused")).to_be_visible()
    expect(page.locator("b")).to_have_text("1")
    page.evaluate("getSelection().removeAllRanges()")
    expect(show("<b>2</b>").locator("#paused")).to_be_hidden()
    expect(page.locator("b")).to_have_text("2")


def test_nothing_stays_green_while_the_console_is_away(show):
    online = '<b class="good" data-unless-lost="Unknown">Online</b>'
    page = show(online)
    page.route("**", lambda route: route.abort())
    expect(show(online).locator("#lost")).to_be_visible()
    expect(page.locator("b:not(.good)")).to_have_text("Unknown")
    page.unroute("**")
    expect(show(online).locator("b.good")).to_have_text("Online")


@pytest.mark.parametrize("key", ["Enter", "Tab"])
def test_stepping_through_a_filter_sends_it_only_at_the_end(show, key):
    options = "".join(f"<option>{each}</option>" for each in "abcd")
    page = show(f'<form data-instant><select id="by">{options}</select><button>Go</button></form>')
    page.evaluate("""() => {
        window.sent = [];
        addEventListener("submit", (event) => (event.preventDefault(), sent.push(by.value)));
    }""")
    page.focus("select")
    for step in ("ArrowDown", "ArrowDown", "d", key):
        page.keyboard.press(step)
    assert page.evaluate("sent") == ["d"]
    page.wait_for_function("!stepping")
    page.select_option("select", "a")
    assert page.evaluate("sent") == ["d", "a"]
