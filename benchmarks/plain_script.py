"""What a user would write without zslcore: python benchmarks/plain_script.py FOLDER "snow, boat" OUT.csv [MODEL]"""

import sys
from pathlib import Path

import pandas as pd
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

folder, names, output, model_name = [*sys.argv[1:], "google/siglip-base-patch16-224"][:4]
files, names = sorted(Path(folder).glob("*.jpg")), names.split(", ")
model, processor = AutoModel.from_pretrained(model_name), AutoProcessor.from_pretrained(model_name)

with torch.inference_mode():
    text = processor(text=[f"a photo of a {name}." for name in names], padding="max_length", return_tensors="pt")
    words = torch.nn.functional.normalize(model.get_text_features(**text).pooler_output)
    rows = []
    for start in range(0, len(files), 16):
        images = processor(
            images=[Image.open(f).convert("RGB") for f in files[start : start + 16]], return_tensors="pt"
        )
        rows.append(torch.nn.functional.normalize(model.get_image_features(**images).pooler_output) @ words.T)
    chances = torch.sigmoid(torch.cat(rows) * model.logit_scale.exp() + model.logit_bias)
pd.DataFrame(chances.numpy(), [file.name for file in files], names).to_csv(output)
