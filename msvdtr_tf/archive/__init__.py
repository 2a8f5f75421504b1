"""Captions whole folders into a catalog, in which shots can be searched and corrected.

job            `caption`: lists the files, and has a `Captioner` caption those that are not done
workers        does that captioning, in this process or on a Ray cluster
output_folder  tells what is done, by the `identity` of each video and model
recording      puts a video's new captions into the catalog, around people's corrections
result_files   writes subtitles and tables from the catalog, never over a person's file
catalog        reads and corrects the catalog, whose tables are in `database` and `rows`
searching      finds shots by a phrase
"""

from msvdtr_tf.archive.catalog import Catalog, EditConflict, NotInCatalog
from msvdtr_tf.archive.rows import Shot, Video
from msvdtr_tf.archive.searching import Hit

__all__ = ["Catalog", "EditConflict", "Hit", "NotInCatalog", "Shot", "Video"]
