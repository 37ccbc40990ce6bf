"""The real-data studies behind data/results/. Each is one job, and writes one file."""

from zslcore.course.studies import classifier, papers, tagger

STUDIES = papers.STUDIES | tagger.STUDIES | classifier.STUDIES
