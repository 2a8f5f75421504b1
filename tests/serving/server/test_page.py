"""The page at `/`, in Chromium."""

import base64
import json

import pytest

from msvdtr_tf.inference import captioner as captioning

MARKUP = "<img src=x onerror=alert(1)> & <b>"
NAME = f"{MARKUP}{'long' * 20}.mp4"
SHOWN = "document.querySelector({!r}).checkVisibility()".format


def drop(browser, content, name, kind="video/mp4"):
    encoded = base64.b64encode(content).decode()
    browser.evaluate(
        f"""{{
        const bytes = Uint8Array.from(atob("{encoded}"), c => c.charCodeAt());
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([bytes], {json.dumps(name)}, {{type: "{kind}"}}));
        document.body.dispatchEvent(new DragEvent("drop", {{dataTransfer, bubbles: true}}));
        }}"""
    )


def download(browser, link, folder, wait_until):
    browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
    browser.click(f"#{link}")
    wait_until(lambda: list(folder.glob(f"*.{link}")))
    return next(folder.glob(f"*.{link}"))


@pytest.fixture
def visit(browser, start):
    def visit(width=1280, **options):
        address = str(start(**options).base_url)
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
        browser.call("Emulation.setDeviceMetricsOverride", **screen)
        browser.open(address)
        browser.wait_for(SHOWN("#sign-in" if "token" in options else "#drop"))
        return address

    yield visit
    browser.call("Emulation.clearDeviceMetricsOverride")
    browser.open("about:blank")


@pytest.mark.parametrize("width", [360, 1280])
def test_a_dropped_video_plays_with_its_captions(
    browser, visit, service, videos, gate, width, monkeypatch, tmp_path, wait_until
):
    monkeypatch.setattr(captioning, "as_sentence", lambda text, code: f"{code} {text} {MARKUP}")
    address = visit(width)
    drop(browser, videos["joined"].read_bytes(), NAME)
    browser.wait_for("document.getElementById('status').textContent.endsWith('0 of 3 done')")
    assert browser.evaluate(SHOWN("#progress"))
    gate.set()
    browser.wait_for(f"{SHOWN('#video')} && document.getElementById('video').readyState")
    (expected,) = service.captioner.caption([videos["joined"]], "tr,en", shots=True)
    assert browser.each("#name") == [NAME]
    assert browser.each("#languages button") == ["Türkçe", "English"]
    assert browser.each("#captions time") == ["0:00", "0:02", "0:04"]

    track = "document.getElementById('video').textTracks[0]"
    for code, number in ("tr", 2), ("en", 1):
        texts = [segment.captions[code] for segment in expected.segments]
        browser.click(f"#languages [value={code}]")
        assert browser.each("#captions span") == texts
        browser.click(f"#captions li:nth-child({number + 1}) button")
        assert browser.each("#video", "currentTime") == [pytest.approx(2 * number, abs=0.01)]
        browser.wait_for(f"!document.getElementById('video').seeking && {track}.activeCues?.length")
        (cue,) = browser.evaluate(f"[...{track}.activeCues].map(c => c.getCueAsHTML().textContent)")
        assert cue.split() == texts[number].split()
        browser.wait_for(
            f"document.querySelectorAll('#captions button')[{number}].ariaCurrent == 'true'"
        )
    for kind in ("srt", "vtt"):
        saved = download(browser, kind, tmp_path, wait_until)
        assert saved.name.endswith(f"long.en.{kind}")
        assert saved.read_text("utf-8") == expected.subtitles(kind, "en")

    assert browser.each("b, img:not(#image)") == []
    assert browser.evaluate("document.documentElement.scrollWidth") <= width
    screen, captions = browser.each("#screen, #captions", "getBoundingClientRect().toJSON()")
    assert captions["top"] > screen["bottom"] if width < 500 else captions["left"] > screen["right"]
    assert browser.problems(allowed=(address, f"blob:{address}")) == []


def test_the_page_asks_for_the_token_and_names_a_bad_file(browser, visit, videos):
    visit(token="secret", upload_mb=1)
    for token, shown in ("wrong", "#error"), ("secret", "#drop"):
        browser.choose("#token", token)
        browser.click("#sign-in button")
        browser.wait_for(SHOWN(shown))
    for content, cause in (b"words", "not a video"), (bytes(1_000_001), "limit of 1 MB"):
        drop(browser, content, NAME)
        browser.wait_for(SHOWN("#error"))
        (message,) = browser.each("#error")
        assert message.startswith(NAME) and cause in message
    drop(browser, videos["red"].read_bytes(), "not-what-it-says.png", "image/png")
    browser.wait_for(SHOWN("#unplayable"))
    assert len(browser.each("#captions li")) == 1
    assert not browser.evaluate(SHOWN("#error"))
