"""The table of faces that `predict --save-faces` writes, and `review` knows again."""

TRACK = "track"
GUESSED_AGE = "guess_age"
GUESSED_GENDER = "guess_gender"

# Ingest reads the first four and the box. The rest become attributes, so no guess becomes a label.
COLUMNS = (
    *("path", "subject", "age", "gender"),
    *(GUESSED_AGE, "guess_age_low", "guess_age_high", GUESSED_GENDER),
    *("input", TRACK, "frame", "time"),
    *("face_x_min", "face_y_min", "face_x_max", "face_y_max"),
)
