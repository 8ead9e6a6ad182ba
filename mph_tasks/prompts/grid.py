"""The paper's grid of prompts: every combination of inputs, in every scheme."""

# The inputs of each combination: the messages, who wrote to whom, the summary and the description.
COMBINATIONS = {
    "conv": ("conv",),
    "conv_struct": ("conv", "struct"),
    "struct": ("struct",),
    "struct_summ": ("struct", "summ"),
    "struct_desc": ("struct", "desc"),
    "struct_summ_desc": ("struct", "summ", "desc"),
}
NOTE_COMBINATIONS = ("struct_summ", "struct_desc", "struct_summ_desc")
SCHEMES = ("verbose", "medium", "concise")
# The grid's baseline prompt, which the others are compared with.
MAIN_COMBINATION = "conv_struct"
MAIN_SCHEME = "medium"
