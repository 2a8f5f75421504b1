"""Tells captions, media and other files apart by their names."""

from pathlib import PurePath


def _endings(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


SUBTITLE_ENDINGS = _endings("ass dfxp srt ssa ttml vtt")
# Folders hold these for other purposes too, so they are read only if there are no other captions.
LAST_RESORT_ENDINGS = _endings("parquet tmx")
TABLE_ENDINGS = (
    _endings("caption csv json jsonl ndjson tab token tsv txt xlsx") | LAST_RESORT_ENDINGS
)
# These are removed from ids such as x.avi. In a folder of videos, unknown endings count as media.
IMAGE_ENDINGS = _endings("avif bmp heic jpeg jpg png tif tiff webp")
VIDEO_ENDINGS = _endings(
    "3gp asf avi flv gif m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv y4m"
)
MEDIA_ENDINGS = IMAGE_ENDINGS | VIDEO_ENDINGS
SOUND_ENDINGS = _endings("aac ac3 aif aiff amr caf flac m4a mid mka mp2 mp3 oga ogg opus wav wma")
OTHER_ENDINGS = _endings(
    "bak bib bin cfg crdownload db doc docx h5 hdf5 htm html ini ipynb lnk lock log md md5 "
    "model nfo npy npz ods part pdf pkl pt py rst sh sqlite sqlite-journal tar tgz tmp toml url "
    "vocab xls xml xmp yaml yml zip "
    # What cameras, phones, players and editors leave beside videos.
    "aae bdm bup cpi cue drp edl fcpxml idx ifo m3u m3u8 modd moff moi mpl pek prproj sfk smi "
    "sub sup thm"
)
_LITTER = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "icon\r"})


def is_litter(relative: PurePath) -> bool:
    """Tell whether a path is hidden, or was left by an operating system or an editor."""
    return any(
        is_hidden(part) or part.startswith("~$") or part.endswith("~") or part.lower() in _LITTER
        for part in relative.parts
    )


def is_hidden(name: str) -> bool:
    """Tell whether a name starts with a dot that hides it. A title may start with three."""
    return name.startswith(".") and not name.startswith("...")


def without_media_ending(clip: str) -> str:
    """Return `x` for the id `x.avi`, and leave an id without such an ending as it is."""
    stem, dot, ending = clip.rpartition(".")
    return stem if stem and (dot + ending).lower() in MEDIA_ENDINGS else clip
