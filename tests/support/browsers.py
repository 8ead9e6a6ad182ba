"""Launches the system's own Chromium or Firefox through Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest

EXECUTABLES_BY_BROWSER = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
FIREFOX_PREFERENCES = {
    # After a download, Firefox's panel would take the focus from the page.
    "browser.download.alwaysOpenPanel": False,
    "browser.download.panel.shown": True,
    "ui.useOverlayScrollbars": 1,  # as on a phone, a scroll bar has no width
}
DOWNLOAD_TIMEOUT_MS = 30_000
POLL_INTERVAL_MS = 50


def launch_browser(playwright, browser_name, download_directory):
    """If the browser is not installed, skip the test. In CI, which must have both browsers, fail it."""
    executable_path = next(filter(None, map(shutil.which, EXECUTABLES_BY_BROWSER[browser_name])), None)
    if not executable_path:
        reason = f"needs {browser_name.title()} on the PATH"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    if browser_name == "firefox":
        return playwright.firefox.launch(
            channel="moz-firefox",  # drives an unpatched Firefox, over WebDriver BiDi
            executable_path=executable_path,
            downloads_path=download_directory,
            firefox_user_prefs=FIREFOX_PREFERENCES,
        )
    return playwright.chromium.launch(executable_path=executable_path, downloads_path=download_directory)


@contextmanager
def open_checked_page(browser, path):
    """Any console error, dialog or request outside the directory of `path` fails the test."""
    page = browser.new_page()
    problems = []
    allowed_prefixes = (path.parent.as_uri(), "data:")
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on(
        "request", lambda request: request.url.startswith(allowed_prefixes) or problems.append(request.url)
    )
    page.goto(path.as_uri())
    yield page
    assert not problems


def capture_download(page, download_directory, start_download):
    """Return the bytes that `start_download()` downloads.

    It polls `download_directory`, because Firefox fires no download event.
    """
    old_paths = set(download_directory.iterdir())
    start_download()
    for _ in range(DOWNLOAD_TIMEOUT_MS // POLL_INTERVAL_MS):
        new_paths = set(download_directory.iterdir()) - old_paths
        if len(new_paths) == 1:
            (path,) = new_paths
            if path.suffix not in (".part", ".crdownload") and path.stat().st_size:
                return path.read_bytes()
        page.wait_for_timeout(POLL_INTERVAL_MS)
    pytest.fail(f"no download completed within {DOWNLOAD_TIMEOUT_MS} ms")
