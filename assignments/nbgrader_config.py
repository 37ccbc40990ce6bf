"""nbgrader reads this when it runs in this folder."""

c = get_config()  # noqa: F821 (nbgrader provides it)

c.CourseDirectory.course_id = "zslcore"
c.Execute.timeout = 300  # seconds for a cell. The first one to load the data also computes its features.
