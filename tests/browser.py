"""A browser for the tests of the report and of the server's page."""

import base64
import json
import os
import subprocess
import time
from itertools import count

KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38}
KEY_CODES |= {"ArrowRight": 39, "ArrowDown": 40, "Home": 36, "End": 35}
MODIFIERS = {"Alt": 1, "Control": 2, "Shift": 8}


class Browser:
    """Headless Chromium, driven through its DevTools pipe. It reaches only loopback."""

    def __init__(self, program, profile):
        flags = [
            *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
            *("--disable-background-networking", "--disable-component-update"),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--disable-dev-shm-usage",
            *("--remote-debugging-pipe", f"--user-data-dir={profile}"),
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
        ]
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._ids, self._unread, self._session, self.events = count(1), b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        number = self._send(method, params)
        while (message := self._receive()).get("id") != number:
            pass
        assert "result" in message, message
        return message["result"]

    def open(self, page):
        """Load a file, or an address on loopback."""
        self._load("Page.navigate", url=page if isinstance(page, str) else page.as_uri())

    def back(self):
        """Go back to the file that was open before, as the Back button does."""
        history = self.call("Page.getNavigationHistory")
        before = history["entries"][history["currentIndex"] - 1]
        self._load("Page.navigateToHistoryEntry", entryId=before["id"])

    def evaluate(self, expression):
        found = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def each(self, selector, member="textContent"):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map(node => node.{member})")

    def choose(self, control, value):
        self.each(control, f"value = {json.dumps(value)}")
        self.each(control, "dispatchEvent(new Event('input'))")

    def click(self, selector):
        self.each(selector, "click()")
        self.evaluate("new Promise(done => setTimeout(done, 50))")  # `toggle` comes as a later task

    def resize(self, width, height, touch=False):
        """Give the page a screen of this size, and with `touch` make it a phone's."""
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": touch}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        self.call("Emulation.setTouchEmulationEnabled", enabled=touch)

    def tap(self, selector, touch=False):
        """Press the middle of the first match with the mouse or a finger, as a person would."""
        node = f"document.querySelector({json.dumps(selector)})"
        box = self.evaluate(
            f"{node}.scrollIntoView({{block: 'nearest'}}), {node}.getBoundingClientRect().toJSON()"
        )
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        if touch:
            self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[point])
            self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
            return
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def press(self, keys):
        """Press a key, such as `a`, `Enter` or `Alt+ArrowDown`."""
        *held, key = keys.split("+")
        event = {
            "key": key,
            "windowsVirtualKeyCode": KEY_CODES.get(key) or ord(key.upper()),
            "modifiers": sum(MODIFIERS[name] for name in held),
        }
        text = "\r" if key == "Enter" else key * (len(key) == 1)
        self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def type(self, text):
        """Type into the field that has the focus."""
        self.call("Input.insertText", text=text)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def wait_for(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not self.evaluate(f"Boolean({condition})"):
            assert time.monotonic() < deadline, condition
            time.sleep(0.05)

    def problems(self, allowed=()):
        """Script errors, the console's complaints, and requests for anything but the page.

        `allowed` has the beginnings of other addresses that the page may ask for.
        """
        urls = [event["request"]["url"] for event in self._events("Network.requestWillBeSent")]
        others = [url for url in urls[1:] if not url.startswith(("data:", *allowed))]
        return self._events("Runtime.exceptionThrown") + self._events("Log.entryAdded") + others

    def close(self):
        self._process.communicate(timeout=60)  # it quits when its pipe closes

    def _load(self, method, **params):
        self.events.clear()
        self.call(method, **params)
        while not self._events("Page.loadEventFired"):
            self._receive()

    def _events(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def _send(self, method, params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        return request["id"]

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read1()
            assert chunk, "Chromium has quit"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        if self.events[-1].get("method") == "Page.javascriptDialogOpening":  # or it waits forever
            self._send("Page.handleJavaScriptDialog", {"accept": True})
        return self.events[-1]
