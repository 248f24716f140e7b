"""Made-up videos, with facts planted in their speech, their text and their picture.

Shots have a drifting blot and grain, so that no two frames are equal. Facts in the picture come and
go within a shot, and last four seconds. Speech needs espeak-ng.
"""

import io
import random
import subprocess
import wave
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT, FPS, RATE, SHOWN = 480, 270, 5, 22050, 4
PLACES = ["north", "south", "garden", "harbor", "winter", "mountain", "river", "village", "castle"]
THINGS = ["gate", "library", "station", "museum", "tower", "market", "bridge", "school", "hotel"]
COLOURS = {"red": "#e01010", "green": "#10a020", "blue": "#1030e0", "yellow": "#f5e000"}
SHAPES = {"circle": 60, "square": 4, "triangle": 3}
ANIMALS = ["elephant", "rabbit", "tiger", "monkey", "horse", "chicken", "dolphin", "turtle"]
CHATTER = [
    "Let us move on to the next part of our tour.",
    "The weather has been pleasant for most of the day.",
    "Many visitors come here every year.",
    "Please stay close to the group.",
]


@dataclass(frozen=True)
class Fact:
    kind: str  # speech, text or picture
    time: float
    subject: str
    answer: str
    options: list[str]
    shape: str = ""

    @property
    def question(self):
        return {
            "speech": f"Which animal lives at the {self.subject}?",
            "text": f"What is the code of the {self.subject}?",
            "picture": f"What colour is the sign of the {self.subject}?",
        }[self.kind]


def plan(seconds, seed, every=15):
    """The shots' starts, and a fact in each stretch of so many seconds, as far as names last."""
    rng, starts = random.Random(seed), [0]
    while starts[-1] + 30 < seconds:
        starts.append(starts[-1] + rng.randint(10, 24))
    subjects = rng.sample([" ".join(each) for each in product(PLACES, THINGS)], 81)
    number = min(len(starts), len(subjects), seconds // every)
    facts = []
    for n, start in enumerate(sorted(rng.sample(starts, number))):
        kind = ("speech", "text", "picture")[n % 3]
        pool = {"speech": ANIMALS, "text": map(str, range(1000, 9999)), "picture": COLOURS}[kind]
        options = rng.sample(list(pool), 4)
        time, shape = start + rng.uniform(2, 5), rng.choice(list(SHAPES))
        facts.append(Fact(kind, round(time, 1), subjects[n], rng.choice(options), options, shape))
    return starts, facts


def compose(path, seconds, seed, speech=True, every=15):
    starts, facts = plan(seconds, seed, every)
    sound = _sound(seconds, starts, facts, seed) if speech else None
    write_video(path, _pictures(seconds, starts, facts, seed), sound)
    return starts, facts


def write_video(path, pictures, sound=None, rotation=0):
    """`pictures` gives times with images, and `sound` is samples at RATE."""
    with av.open(str(path), "w") as file:
        if pictures is not None:
            video = file.add_stream("libx264", FPS, {"preset": "ultrafast", "crf": "28"})
            video.cctx.width, video.cctx.height = WIDTH, HEIGHT
            video.cctx.time_base = Fraction(1, 1000)
            if rotation:
                video.set_display_rotation(rotation)
        audio = None if sound is None else file.add_stream("aac", RATE, layout="mono")
        for time, image in pictures or ():
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = round(1000 * time), Fraction(1, 1000)
            file.mux(video.encode(frame))
        for start in range(0, len(sound), RATE) if audio else ():
            frame = av.AudioFrame.from_ndarray(sound[None, start : start + RATE], "s16", "mono")
            frame.sample_rate, frame.pts = RATE, start
            file.mux(audio.encode(frame))
        for stream in file.streams:
            file.mux(stream.encode())


def _pictures(seconds, starts, facts, seed):
    rng, font = np.random.default_rng(seed), ImageFont.load_default(26)
    grain = rng.integers(0, 6, (7, HEIGHT, WIDTH, 1), dtype=np.uint8)
    for shot, (start, end) in enumerate(zip(starts, [*starts[1:], seconds], strict=True)):
        tones = rng.integers(-18, 18, (2, 3)) + (215, 150, 95)[shot % 3]
        ground = np.linspace(*tones, HEIGHT).astype(np.uint8)[:, None].repeat(WIDTH, axis=1)
        visible = [f for f in facts if start <= f.time < end and f.kind != "speech"]
        for step in range(FPS * start, FPS * end):
            image, time = Image.fromarray(ground + grain[step % 7]), step / FPS
            draw, x = ImageDraw.Draw(image), 40 + 25 * np.sin(1.5 * time)
            draw.ellipse((x - 12, 18, x + 12, 42), "#606060")
            for fact in (f for f in visible if f.time <= time < f.time + SHOWN):
                label = f"{fact.subject.title()} code: {fact.answer}"
                if fact.kind == "picture":
                    corners, label = SHAPES[fact.shape], f"{fact.subject.title()} sign"
                    draw.regular_polygon((240, 115, 85), corners, fill=COLOURS[fact.answer])
                draw.rectangle((60, 215, 420, 255), "white")
                draw.text((240, 235), label, "black", font, "mm")
            yield time, image


def _sound(seconds, starts, facts, seed):
    rng, sound = random.Random(seed), np.zeros(seconds * RATE, np.int16)
    for start, end in zip(starts, [*starts[1:], seconds], strict=True):
        lines = [
            (f.time, f"A big {f.answer} lives at the {f.subject}.")
            for f in facts
            if f.kind == "speech" and start <= f.time < end
        ]
        for time, line in lines or [(start + 1, rng.choice(CHATTER))]:
            said = subprocess.check_output(
                ["espeak-ng", "-v", "en-us", "-s", "145", "--stdout", line]
            )
            with wave.open(io.BytesIO(said)) as file:
                samples = np.frombuffer(file.readframes(60 * RATE), np.int16)
            sound[int(time * RATE) :][: len(samples)] = samples
    return sound
