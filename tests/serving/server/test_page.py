"""The page at `/`, in Chromium."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from msvdtr_tf.archive import Catalog
from tests.catalogs import add_video, shot
from tests.serving.server.clients import post

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)> & <b>"
NAME = f'{MARKUP} "{"long" * 20}".mp4'
PHONE, SIDEWAYS, DESKTOP = (360, 740), (740, 360), (1280, 800)
CUES = "[...video.textTracks[0].activeCues].map(cue => cue.getCueAsHTML().textContent)"


def row(number, part="textarea"):
    return f"#captions li:nth-child({number}) {part}"


class Page:
    """What a person does on the page, and what they see there."""

    def __init__(self, browser, client, screen, downloads):
        self.browser, self.client, self.screen, self._downloads = browser, client, screen, downloads
        self.address = str(client.base_url)
        browser.resize(*screen, touch=screen != DESKTOP)
        browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(downloads))

    def open(self, view=""):
        self.browser.open("about:blank")
        self.browser.open(f"{self.address}/{view}")

    def wait(self, selector, text=""):
        """Wait until a match is shown, with `text` in it."""
        has_text = f"(node.textContent + node.value).includes({json.dumps(text)})"
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        self.browser.wait_for(f"{nodes}.some(node => node.checkVisibility() && {has_text})")

    def tap(self, selector):
        """A video that loads or plays moves the captions, so a tap that misses is made again."""
        is_match = f"event.target.closest({json.dumps(selector)})"
        self.browser.evaluate(
            f"window.isHit = false; addEventListener('click', event => isHit ||= !!{is_match}, "
            "{capture: true, signal: (window.taps = new AbortController()).signal})"
        )
        for _ in range(3):
            self.wait(selector)
            self.browser.tap(selector)
            if self.browser.evaluate("isHit"):
                break
        self.browser.evaluate("taps.abort()")

    def fill(self, selector, text, key="Enter"):
        self.tap(selector)
        self.browser.each(selector, "select()")
        self.browser.type(text)
        if key:
            self.browser.press(key)

    def drop(self, file, name=None, kind="video/mp4"):
        content = file if isinstance(file, bytes) else file.read_bytes()
        encoded, name = base64.b64encode(content).decode(), name or file.name
        self.browser.evaluate(
            f"""{{
            const bytes = Uint8Array.from(atob("{encoded}"), c => c.charCodeAt());
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([bytes], {json.dumps(name)}, {{type: "{kind}"}}));
            document.body.dispatchEvent(new DragEvent("drop", {{dataTransfer, bubbles: true}}));
            }}"""
        )

    def download(self, format, wait_until):
        self.tap(f"#downloads [value={format}]")
        wait_until(lambda: list(self._downloads.glob(f"*.{format}")))
        return next(self._downloads.glob(f"*.{format}"))

    def captions(self):
        return self.browser.each("#captions textarea", "value")

    def wait_for_subtitle(self, text):
        self.browser.wait_for(f"!video.seeking && {CUES}.join() === {json.dumps(text)}")

    def box(self, selector):
        return self.browser.each(selector, "getBoundingClientRect().toJSON()")[0]

    def is_in_sight(self, selector):
        box, (width, height) = self.box(selector), self.screen
        return (
            0 <= box["left"] < box["right"] <= width and 0 <= box["top"] < box["bottom"] <= height
        )

    def set_offline(self, offline):
        limits = {"latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
        self.browser.call("Network.emulateNetworkConditions", offline=offline, **limits)

    def problems(self):
        return self.browser.problems(allowed=(self.address, f"blob:{self.address}"))


@pytest.fixture
def visit(browser, start, tmp_path):
    pages = []

    def visit(screen=DESKTOP, view="", **options):
        pages.append(page := Page(browser, start(**options), screen, tmp_path / "downloads"))
        page.open(view)
        return page

    yield visit
    for page in pages:  # a later server may get the same port
        page.set_offline(False)
        browser.evaluate("sessionStorage.clear()")
        browser.open("about:blank")
        browser.call("Storage.clearDataForOrigin", origin=page.address, storageTypes="all")
    browser.call("Emulation.clearDeviceMetricsOverride")
    browser.call("Emulation.setTouchEmulationEnabled", enabled=False)


@pytest.fixture
def scripted(service, monkeypatch):
    """Replace the untrained model's sentences with two in turn, of which the first is doubtful."""
    caption_parts = service.captioner.caption_parts

    def caption(parts, target):
        caption_parts(parts, target)
        segments = parts[0].file.segments
        for number, segment in enumerate(segments):
            captions = {code: f"{code} {number % 2} {MARKUP}" for code in segment.captions}
            segments[number] = replace(segment, captions=captions, doubtful=number % 2 == 0)

    monkeypatch.setattr(service.captioner, "caption_parts", caption)


@pytest.mark.parametrize("screen", [PHONE, DESKTOP])
def test_an_upload_is_played_edited_and_downloaded(
    browser, visit, videos, scripted, gate, screen, wait_until
):
    page = visit(screen)
    page.wait("#drop")
    page.drop(videos["joined"], NAME)
    page.wait("#status", "0 of 3 shots done")
    gate.set()
    page.wait("#name", NAME)
    assert browser.each("#languages button") == ["Türkçe", "English"]
    assert browser.each("#captions time") == ["0:00–0:02", "0:02–0:04", "0:04–0:06"]
    page.wait_for_subtitle(f"tr 0 {MARKUP}")

    page.fill(row(1), "Tom & Jerry: a < b", key=None)
    page.wait_for_subtitle("Tom & Jerry: a < b")
    page.tap("#languages [value=en]")
    page.wait_for_subtitle(f"en 0 {MARKUP}")
    page.tap("#languages [value=tr]")
    page.wait(row(3, ".note"), "Corrected elsewhere to “Tom & Jerry: a < b”")
    page.tap(row(3, ".note button"))
    page.wait(row(3, ".flag"), "Reviewed")
    edited = ["Tom & Jerry: a < b", f"tr 1 {MARKUP}", "Tom & Jerry: a < b"]
    assert page.captions() == edited
    saved = page.download("srt", wait_until)
    assert saved.name.endswith(".tr.srt")
    assert saved.read_text("utf-8").startswith(f"1\n00:00:00,000 --> 00:00:02,000\n{edited[0]}\n")
    assert page.download("csv", wait_until).read_text("utf-8").count(edited[0]) == 2

    assert browser.each("b, [onerror]") == []
    player, sheet = page.box("#screen"), page.box("#sheet")
    assert sheet["top"] > player["bottom"] if screen == PHONE else sheet["left"] > player["right"]
    assert page.problems() == []


def test_a_bad_file_cancel_or_a_reload_keeps_finished_captions(browser, visit, videos, gate):
    page = visit(upload_mb=1)
    gate.set()
    page.drop(videos["joined"])
    page.fill(row(2), "Kar yağıyor.")
    page.wait(row(2, ".flag"), "Reviewed")
    finished = page.captions()
    for content, cause in (b"words", "not a video"), (bytes(1_000_001), "limit of 1 MB"):
        page.drop(content, NAME)
        page.wait("#message", cause)
        assert browser.each("#message")[0].startswith(NAME)
    gate.clear()
    page.drop(videos["red"])
    page.tap("#cancel")
    browser.wait_for("working.hidden")
    page.wait(row(2), "Kar yağıyor.")
    gate.set()

    page.open(browser.evaluate("location.hash"))
    page.tap(row(2))
    page.wait_for_subtitle("Kar yağıyor.")
    assert page.captions() == finished

    page.tap("#back")
    page.tap("#shelves li > button")
    page.tap("#act")
    page.open()
    page.wait("#drop")
    assert browser.evaluate("import('./page/uploads.js').then(m => m.listUploads())") == []


@pytest.mark.parametrize("screen", [PHONE, DESKTOP])
def test_an_archive_is_browsed_searched_played_and_corrected(
    browser, visit, catalog, screen, wait_until
):
    page = visit(screen, token="secret", catalog=catalog)
    page.fill("#token", "secret")
    page.wait(".card", "haber3 shots2 doubtful")
    browser.wait_for("[...document.querySelectorAll('.card img')].every(each => each.naturalWidth)")
    page.fill("#query", "dalgalı deniz")
    page.wait(".card", "Deniz dalgalı.haber 0:04–0:06")
    page.tap(".card")
    page.wait_for_subtitle("Deniz dalgalı.")
    assert browser.evaluate("video.played.length ? video.played.start(0) : video.currentTime") >= 4

    page.fill(row(1), "Bir otomobil geçiyor.")
    page.wait(row(1, ".flag"), "Reviewed")
    written = (catalog.folder / "haber.tr.srt").read_bytes()
    assert "Bir otomobil geçiyor." in written.decode()
    assert page.download("srt", wait_until).read_bytes() == written
    page.tap("#back")
    page.wait("#query", "dalgalı deniz")
    page.open("#video=2")
    page.tap(row(1, ".note button"))
    page.wait(row(1, ".flag"), "Reviewed")
    assert catalog.shots(2)[0].segment.captions["tr"] == "Bir otomobil geçiyor."
    assert page.problems() == []


def test_the_keyboard_steps_through_doubtful_captions(browser, visit, catalog):
    page = visit(view="#video=1", catalog=catalog)
    page.wait("#next", "2 doubtful")
    first, second, _ = browser.evaluate(
        "[...captions.children].map(each => getComputedStyle(each).backgroundColor)"
    )
    assert first != second
    for caption in ["Bir araba gidiyor.", "Deniz dalgalı."] * 2:
        browser.press("Alt+ArrowDown")
        assert browser.evaluate("document.activeElement.value") == caption
        page.wait_for_subtitle(caption)
    browser.type("A slip.")
    browser.press("Escape")
    browser.press("Enter")
    page.wait("#next", "1 doubtful")
    assert (catalog.shot(3).corrected, page.captions()[2]) == (("tr",), "Deniz dalgalı.")
    browser.press("Alt+ArrowUp")
    assert browser.evaluate("document.activeElement.value") == "Bir araba gidiyor."


def test_the_chosen_language_is_readable_and_shows_its_focus(browser, visit, catalog):
    page = visit(view="#video=1", catalog=catalog)
    style = "getComputedStyle(document.querySelector('#languages [aria-pressed=true]'))"
    page.wait("#languages button")
    before = browser.evaluate(f"[{style}.color, {style}.backgroundColor]")
    page.tap("#languages [value=en]")
    assert browser.evaluate(f"[{style}.color, {style}.backgroundColor]") == before
    browser.press("Shift+Tab")
    browser.press("Tab")
    assert browser.evaluate(f"[{style}.outlineStyle, {style}.outlineOffset]") == ["solid", "2px"]


def test_two_people_do_not_overwrite_each_other(visit, catalog):
    page = visit(view="#video=1", catalog=catalog)
    page.wait(row(1))
    for number, language in (1, "tr"), (2, "tr"), (3, "en"):
        catalog.correct(catalog.shot(number), language, "Onlarınki.")
        page.fill(row(number), "Benimki.")
    page.wait(row(3, ".flag"), "Reviewed")
    for number in 1, 2:
        page.wait(row(number, ".note"), "Someone else has saved “Onlarınki.”")
        assert catalog.shot(number).segment.captions["tr"] == "Onlarınki."
    page.tap(row(1, ".note button:first-of-type"))
    page.tap(row(2, ".note button:last-of-type"))
    page.wait(row(2, ".flag"), "Reviewed")
    stored = [each.segment.captions for each in catalog.shots(1)]
    assert [each["tr"] for each in stored] == ["Onlarınki.", "Benimki.", "Benimki."]
    assert (page.captions(), stored[2]["en"]) == ([each["tr"] for each in stored], "Onlarınki.")


def test_the_token_is_asked_for_whenever_it_is_needed(browser, visit, catalog):
    page = visit(PHONE, "#video=1", token="secret", catalog=catalog)
    for token, message in ("şifre", "no letters such as ş"), ("wrong", "is not right."):
        page.fill("#token", token)
        page.wait("#asking", message)
    page.fill("#token", "secret")
    page.wait(row(1))
    browser.open(f"{page.address}/healthz")
    browser.evaluate("history.back()")
    browser.wait_for("location.hash")
    page.wait(row(1))
    browser.evaluate("sessionStorage.token = 'outdated'")
    page.fill(row(1), "Bir otomobil.")
    page.fill("#token", "secret")
    page.wait(row(1, ".flag"), "Reviewed")


@pytest.mark.parametrize("screen", [PHONE, DESKTOP])
def test_a_full_queue_is_named_and_can_be_tried_again(visit, videos, gate, wait_until, screen):
    page = visit(screen, queue=1)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(post, page.client, videos["blue"])
        wait_until(lambda: gate.batches)
        page.drop(videos["red"])
        page.wait("#message", "queue of 1 requests is full")
        assert page.is_in_sight("#act")
        gate.set()
    wait_until(lambda: "msvdtr_queue_length 0.0" in page.client.get("/metrics").text)
    page.tap("#act")
    page.wait("#name", "red.mp4")


@pytest.mark.parametrize("screen", [PHONE, DESKTOP])
def test_a_lost_connection_loses_no_work(visit, videos, catalog, screen):
    is_up = threading.Event()

    def breaking(app):
        async def call(scope, receive, send):
            async def send_one_line(message):
                await send(message)
                if message.get("more_body"):
                    raise ConnectionError

            breaks = scope.get("path") == "/v1/caption" and not is_up.is_set()
            await app(scope, receive, send_one_line if breaks else send)

        return call

    page = visit(screen, "#video=1", catalog=catalog, wrap=breaking)
    page.wait(row(1))
    page.set_offline(True)
    page.fill(row(1), "Bir otomobil.")
    page.wait(row(1, ".note"), "The connection to the server was lost.")
    page.tap("#back")
    page.wait("#message", "lost")
    page.set_offline(False)
    page.open("#video=1")
    page.wait(row(1, ".flag"), "Not saved")
    page.tap(row(1, ".note button"))
    page.wait(row(1, ".flag"), "Reviewed")
    assert catalog.shot(1).segment.captions["tr"] == "Bir otomobil."

    page.drop(videos["red"])
    page.wait("#message", "red.mp4: The connection to the server was lost.")
    is_up.set()
    page.tap("#act")
    page.wait("#name", "red.mp4")


@pytest.mark.parametrize(("name", "codec"), [("late.mp4", "libx264"), ("late.webm", "libvpx")])
def test_a_video_that_starts_late_has_its_subtitles(browser, visit, films, scripted, name, codec):
    page = visit()
    page.drop(films(name, ["red", "white", "blue", "red"], codec, start=30))
    page.wait_for_subtitle(f"tr 0 {MARKUP}")
    page.tap(row(4))
    page.wait_for_subtitle(f"tr 1 {MARKUP}")
    browser.wait_for("!video.seeking && video.currentTime === 37")


@pytest.mark.parametrize(
    ("name", "codec", "kind"),
    [("a.mov", "mpeg4", "video/quicktime"), ("a.avi", "mpeg4", ""), ("a.gif", "gif", "image/gif")],
)
def test_what_cannot_be_played_is_shown_by_thumbnails(
    browser, visit, films, scripted, name, codec, kind
):
    # Of the MOV, Chromium plays only the sound, as it does of an iPhone's HEVC.
    page = visit(PHONE)
    page.drop(films(name, ["red", "blue"], codec, sound="mov" in name), kind=kind)
    page.wait("#still")
    assert ("cannot show the picture" in browser.each("#unplayable")[0]) == (codec != "gif")
    assert browser.each("#captions time") == ["0:00–0:02", "0:02–0:04"]
    page.tap(row(2, ".thumbnail"))
    page.wait("#subtitle", "tr 1")
    first, second = browser.each("#captions img", "src")
    assert first != second == browser.evaluate("still.src")


def test_a_missing_or_damaged_video_is_named(visit, catalog, tmp_path):
    segments = [shot(0, 1, "Yol."), shot(1, 9, "", error="the file is cut short")]
    add_video(catalog.folder, tmp_path / "yol.mp4", segments, error="from 1 s to 9 s, it is cut")
    (tmp_path / "yol.mp4").unlink()
    page = visit(view="#video=2", catalog=catalog)
    page.wait("#unplayable", "No such file")
    page.wait("#damage", "from 1 s to 9 s")
    page.wait(row(2, ".flag"), "the file is cut short")


@pytest.mark.parametrize("screen", [PHONE, SIDEWAYS])
def test_on_a_phone_all_stays_in_sight_and_in_reach(browser, visit, films, gate, tmp_path, screen):
    upright = films("upright.mp4", ["red", "blue"] * 3, size=(36, 64))
    add_video(tmp_path, upright, [shot(n, n + 1, "Uzun" * 20, doubtful=True) for n in range(12)])
    page = visit(screen, "#video=1", catalog=Catalog(tmp_path))
    browser.wait_for("video.videoWidth")
    page.tap(row(12))
    page.wait_for_subtitle("Uzun" * 20)
    assert page.is_in_sight("#screen") and page.is_in_sight(row(12))
    assert page.box("#screen")["height"] > 0.45 * screen[1]
    heights = browser.each("button", "offsetHeight")
    assert min(filter(None, heights)) >= 44
    page.drop(upright, NAME)
    page.wait("#status", "shots done")
    assert page.is_in_sight("#progress") and page.is_in_sight("#cancel")
    assert browser.each("html", "scrollWidth") == [screen[0]]
