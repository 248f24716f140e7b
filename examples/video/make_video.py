"""Write tour.mp4: three slides of five seconds, to go with tour.srt. All of it is model-written."""

import av
from PIL import Image, ImageDraw

SLIDES = {"Welcome": "navy", "The greenhouse": "darkgreen", "The cafe": "maroon"}

with av.open("tour.mp4", "w") as file:
    video = file.add_stream("libx264", rate=2, width=480, height=270)
    for title, colour in SLIDES.items():
        slide = Image.new("RGB", (480, 270), colour)
        ImageDraw.Draw(slide).text((240, 135), title, "white", anchor="mm", font_size=40)
        for _ in range(10):
            file.mux(video.encode(av.VideoFrame.from_image(slide)))
    file.mux(video.encode())
