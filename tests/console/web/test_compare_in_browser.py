"""In Chromium, on a small phone: from a player's page to a comparison, a merge and an unmerge."""

import pytest
from playwright.sync_api import expect

from tests.api.test_comparing import ADA, PLAYED
from tests.console.web import admin_parts
from tests.console.web.test_in_browser import ADMIN, SMALL_PHONE, button, printed_address, sign_in
from tests.support.browser import chromium, scrolls_sideways, tab
from tests.support.command import running

pytestmark = pytest.mark.browser


def test_a_resemblance_is_compared_merged_and_unmerged(tmp_path):
    log, output, state = tmp_path / "games.log", tmp_path / "output", tmp_path / "state"
    log.touch()
    admin_parts.fill(state, PLAYED, [])
    command = ("run", log, "--state", state, "--embedded-port", 0, "--console-port", 0)
    with (
        running(*command, output=output, env={"SIDECAR_ADMIN_TOKEN": ADMIN}),
        chromium() as browser,
        tab(browser, printed_address(output), width=SMALL_PHONE) as page,
    ):
        sign_in(page, f"/sign-in?next=/players/game/{ADA}", ADMIN)
        resembling = page.locator("#resembles li").filter(has_text="Mask")
        resembling.get_by_role("link", name="Compare or merge").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Is Mask the same person as Ada?")
        expect(page.locator(".pic-clues li").first).to_contain_text("\N{MULTIPLICATION SIGN}")
        assert not scrolls_sideways(page)

        page.get_by_label("Note", exact=True).fill("Owned up in chat")
        button(page, "Merge").click()
        expect(page.get_by_role("listitem").filter(has_text="Owned up in chat")).to_contain_text(
            "Merged by Ada"
        )
        expect(resembling).to_have_count(0)
        assert not scrolls_sideways(page)

        page.get_by_role("listitem").filter(has_text="Mask").get_by_role("button", name="Unmerge").click()
        expect(resembling).to_be_visible()
        expect(button(page, "Unmerge")).to_have_count(0)
