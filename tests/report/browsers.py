"""Chromium and Firefox behind one small interface: open a file, run a script, press keys, run axe.

Playwright drives only its own build of Firefox, so a stock one is driven by WebDriver BiDi.
"""

import base64
import json
import re
import subprocess
from contextlib import contextmanager

from tests.tools import require

_HEIGHT = 800
_KEY_CODES = {"Tab": "\ue004", "Enter": "\ue007", "ArrowDown": "\ue015"}
_AXE = """async () => (await axe.run({resultTypes: ["violations"]})).violations.flatMap(
    ({id, nodes}) => nodes.map(node => `${id}: ${node.html}`))"""


class Window:
    """`run(function, argument)` calls JavaScript's text, and passes JSON both ways."""

    def text(self, selector):
        return self.run("selector => document.querySelector(selector).innerText", selector)

    def violations(self):
        """What axe-core finds wrong with the page as it now stands."""
        from axe_playwright_python.sync_playwright import Axe

        if not self.run("() => Boolean(window.axe)"):
            self.run(f"() => {{ {Axe().axe_script}\n}}")
        return self.run(_AXE)


class Chromium(Window):
    def __init__(self, page):
        self._page = page

    def open(self, path, width=1000):
        self._page.set_viewport_size({"width": width, "height": _HEIGHT})
        self._page.goto(path.as_uri())

    def run(self, function, argument=None):
        return self._page.evaluate(function, argument)

    def press(self, *keys):
        """Characters, or "Tab", "Enter" and "ArrowDown"."""
        for key in keys:
            self._page.keyboard.press(key)

    def screenshot(self, path):
        self._page.screenshot(path=path, full_page=True)


class Firefox(Window):
    def __init__(self, socket):
        self._socket, self.problems = socket, []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(timeout=60)))["type"] == "event":
            self.problems.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, path, width=1000):
        viewport = {"width": width, "height": _HEIGHT}
        self._send("browsingContext.setViewport", context=self._tab, viewport=viewport)
        self._send(
            "browsingContext.navigate", context=self._tab, url=path.as_uri(), wait="complete"
        )

    def run(self, function, argument=None):
        call = f"({function})(JSON.parse({json.dumps(json.dumps(argument))}))"
        expression = f"(async () => JSON.stringify(await {call} ?? null))()"
        target = {"context": self._tab}
        reply = self._send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def press(self, *keys):
        moves = [
            {"type": move, "value": _KEY_CODES.get(key, key)}
            for key in keys
            for move in ("keyDown", "keyUp")
        ]
        keyboard = {"type": "key", "id": "keyboard", "actions": moves}
        self._send("input.performActions", context=self._tab, actions=[keyboard])

    def screenshot(self, path):
        shot = self._send("browsingContext.captureScreenshot", context=self._tab, origin="document")
        path.write_bytes(base64.b64decode(shot["data"]))


@contextmanager
def running_firefox(profile):
    """Offline, with an empty `profile` folder, on a free local port."""
    command = [require("firefox"), "--headless", "--offline", "--no-remote", "--profile", profile]
    from websockets.sync.client import connect

    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--remote-debugging-port=0"], text=True, **pipes) as process:
        try:
            found = (re.search(r"listening on (ws://\S+)", line) for line in process.stderr)
            address = next(filter(None, found))[1]
            process.stderr.close()  # unread, it would fill up and stall the browser
            with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
