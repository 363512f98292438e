"""Debian's Chromium, headless, through Playwright.

with chromium() as browser, tab(browser, "http://127.0.0.1:8470", width=PHONE) as page:
    page.goto("/alerts")

Playwright runs an event loop of its own, so no test may be a coroutine while a browser is open.
"""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import needs

DESKTOP, PHONE = 1280, 390
_PATIENCE_MS = 30_000
_REPORT_VIOLATIONS = """document.addEventListener("securitypolicyviolation", (event) =>
    reportViolation(`${event.violatedDirective} ${event.blockedURI} on ${event.documentURI}`))"""


@contextmanager
def chromium():
    program = needs.program("chromium")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, headless=True, args=["--disable-background-networking"]
        )
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def tab(browser, address, *, width=DESKTOP, height=900, dark=False, also=()):
    """A page with cookies of its own. A dialog, a script error or a CSP violation fails the test.

    So does a request for anything but `address` and those in `also`, and it is never sent.
    """
    mishaps = []
    own = tuple(str(each).rstrip("/") for each in (address, *also))

    def is_outside(url):
        return not any(url == each or url.startswith((f"{each}/", f"{each}#")) for each in own)

    def stop(route):
        mishaps.append(f"outside request: {route.request.url}")
        route.abort()

    def dismiss(dialog):
        mishaps.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    with browser.new_context(
        base_url=str(address),
        viewport={"width": width, "height": height},
        color_scheme="dark" if dark else "light",
    ) as context:
        context.set_default_timeout(_PATIENCE_MS)
        context.route(is_outside, stop)
        context.expose_function("reportViolation", lambda what: mishaps.append(f"CSP: {what}"))
        context.add_init_script(_REPORT_VIOLATIONS)
        context.on("dialog", dismiss)
        context.on("weberror", lambda error: mishaps.append(f"script error: {error.error}"))
        yield context.new_page()
    assert not mishaps, mishaps


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
