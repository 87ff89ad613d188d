from binascii import crc32

import pytest

from lightloop.firmware.evs import Board


@pytest.fixture
def words():
    return []


@pytest.fixture
def board(words):
    return Board(lambda word: words.append(word.hex()), [lambda level: None], 6, "test")


def ask(board, text):
    body = f"5 {text}".encode()
    return board.feed(b"%s*%08X\n" % (body, crc32(body)))[2:-10].decode()


def test_outputs_are_buffered_then_loaded_together(board, words):
    ask(board, "LIMIT 65535")
    words.clear()
    assert ask(board, "SET 1 2 3 4 32768 65535") == "OK"
    assert words == ["000001", "020002", "040003", "060004", "408000", "42ffff", "300000"]
    assert ask(board, "GET") == "OK 0 1 2 3 4 32768 65535"


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ("SET 0 0 0 0 0 101", "ERR LIMIT"),
        ("SET 1 2", "ERR VALUE"),
        ("SET -1 0 0 0 0 0", "ERR VALUE"),
        ("GO", "ERR COMMAND"),
    ],
)
def test_a_refused_frame_moves_nothing(board, words, command, reply):
    ask(board, "LIMIT 100")
    words.clear()
    assert (ask(board, command), words) == (reply, [])


def test_a_damaged_frame_moves_nothing(board, words):
    words.clear()
    assert board.feed(b"5 SET 0 0 0 0 0 0*00000000\n").startswith(b"0 ERR FRAME*")
    assert not words


def test_the_watchdog_zeroes_and_latches(board):
    for command in ("LIMIT 100", "LEASE 1000", "SET 9 9 9 9 9 9"):
        ask(board, command)
    board.tick(900)
    assert ask(board, "GET") == "OK 0 9 9 9 9 9 9"
    board.tick(1001)
    assert ask(board, "GET") == "OK 1 0 0 0 0 0 0"
    assert ask(board, "SET 9 9 9 9 9 9") == "ERR TRIPPED"
