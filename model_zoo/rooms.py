"""Rebuild the shipped rooms: python model_zoo/rooms.py"""

from pathlib import Path

from thermogym.model_zoo import preset_room

SHIPPED = Path(__file__).parents[1] / "thermogym" / "plants" / "room" / "models"
DRAWS = 256

if __name__ == "__main__":
    # One seed, so that draw k of nc and of ec100 differ in latent heat alone.
    for name in ("pcm-board", "nc", "ec100"):
        (SHIPPED / name).mkdir(parents=True, exist_ok=True)
        preset_room(name, DRAWS, seed=0).write(SHIPPED / name)
