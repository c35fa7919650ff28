"""The lowest layer: problems, answers, cases, and the file formats that hold them."""
