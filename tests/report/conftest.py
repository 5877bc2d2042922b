import shutil

import pytest

from tests.report.stores import untidy_folder

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def untidy(build, tmp_path_factory):
    """The folder that holds `photos` and its `store`. Tests leave both as they are."""
    folder = tmp_path_factory.mktemp("untidy")
    build(untidy_folder(folder / "photos"), folder / "store")
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def view(browser, tmp_path):
    """Opens a page, and checks what holds for every page of ours."""
    page = browser.new_page(offline=True)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))

    def show(html):
        assert len(html.encode()) < 5_000_000
        (file := tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0)")
        assert page.locator("script, [onerror]").count() == 0
        assert {url for url in requests if not url.startswith("data:")} == {file.as_uri()}
        assert errors == []
        return page

    yield show
    page.close()
