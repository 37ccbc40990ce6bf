"""The data sets that have names. This module is light, so the command can check names at once."""

TASKS = {
    "scenes": ("tagging", "recognition"),
    "miniplaces": ("tagging", "recognition"),
    "ucmerced": ("tagging", "recognition"),
    "sun09": ("tagging",),
    "corel5k": ("tagging",),
    "hsun": ("tagging",),
    "cub_att": ("tagging",),
    **dict.fromkeys(
        ["cub", "cub_photos", "cub_word2vec", "cub_resnet", "awa1", "awa2", "apy", "sun"], ("recognition",)
    ),
}
WITH_IMAGES = ("scenes", "miniplaces", "ucmerced", "cub_photos", "hsun", "cub_att")
