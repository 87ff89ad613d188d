"""A heater board with firmware of its own. In lab.yaml, give the EVS `framing: own_firmware.py:PlainText`.

This board takes `ID?`, `GET?` and `SET code,code,...`, and answers each with one line. It has no watchdog.
"""

from lightloop.drivers import Framing, Identity, InstrumentError


class PlainText(Framing):
    BAUD = 57_600

    def ask(self, line):
        self.link.write(line.encode() + b"\n")
        return self.link.read_until(b"\n").decode().strip()

    def identify(self):
        serial, outputs = self.ask("ID?").split(",")
        return Identity("our lab", "heater board", serial, "1"), int(outputs)

    def read(self):
        return [int(code) for code in self.ask("GET?").split(",")]

    def write(self, codes):
        if (reply := self.ask("SET " + ",".join(map(str, codes)))) != "OK":
            raise InstrumentError(f"refused: {reply}")
