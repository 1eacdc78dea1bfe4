import pytest

from tests.go.plain_go import random_game, to_sgf


@pytest.fixture(scope="session")
def game_texts():
    """Forty different 9x9 records. Every fourth was won on time."""
    results = ["B+R", "W+3.5", "W+R", "B+Time"]
    return [
        to_sgf(random_game(seed, 9, 30 + seed, irregular=0), f"KM[{seed}.5]RE[{results[seed % 4]}]").encode()
        for seed in range(40)
    ]


@pytest.fixture
def games(tmp_path, game_texts):
    """A folder with a file for each of `game_texts`."""
    folder = tmp_path / "games"
    folder.mkdir()
    for number, text in enumerate(game_texts):
        (folder / f"{number:02}.sgf").write_bytes(text)
    return folder
