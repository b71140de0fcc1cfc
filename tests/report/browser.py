"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
FLAGS = (
    "--headless",
    "--no-sandbox",  # containers have no user namespaces
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
)
AUDIT = Path(__file__).with_name("audit.js").read_text("utf-8")
# A tablet, the narrowest window that keeps a table's columns, and A4 within its margins.
WIDER = (("screen", 768), ("screen", 901), ("print", 688))


class Page:
    def __init__(self, process):
        self.process, self.events, self.unread, self.session, self.count = process, [], b"", {}, 0
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")

    def _next(self):
        while b"\0" not in self.unread:
            chunk = os.read(self.process.stdout.fileno(), 2**20)
            assert chunk, "Chromium ended"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.count += 1
        request = {"id": self.count, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self._next()).get("id") != self.count:
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def resize(self, width):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, path, width):
        self.resize(width)
        self.call("Page.navigate", url="about:blank")
        self.evaluate("0")
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while self.evaluate("location.protocol + document.readyState") != "file:complete":
            pass

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def prefer(self, scheme, media=""):
        wish = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", media=media, features=[wish])

    def faults(self):
        """What audit.js finds amiss: as it was opened, dark and light; wider; and on paper."""

        def audit(aspect, where):
            return [f"{where}: {fault}" for fault in self.evaluate(f"{AUDIT}('{aspect}')")]

        found = []
        for scheme in ("dark", "light"):
            self.prefer(scheme)
            found += audit("colours", scheme)
        found += audit("layout", "as opened")
        for media, width in WIDER:
            self.resize(width)
            self.prefer("light", media)
            found += audit("layout", f"{media} of {width} px")
        self.prefer("light")
        return found

    def pdf(self, width_in, height_in, pages=""):
        paper = {"paperWidth": width_in, "paperHeight": height_in}
        printed = self.call("Page.printToPDF", pageRanges=pages, **paper)
        return base64.b64decode(printed["data"])


@contextmanager
def chromium(profile):
    """Chromium reads commands from descriptor 3 and answers on 4."""
    launch = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    command = [*launch, CHROMIUM, *FLAGS, f"--user-data-dir={profile}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Page(process)
        finally:
            process.terminate()
