"""Exports a run as the next version in a folder, and prints that version's path."""

from t2t_repro.base.options import TEXT
from t2t_repro.convert.exporter import export
from t2t_repro.convert.locating import ModelOptions, default_export_dir
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.run.outputs import OUTPUT

from .command import Arguments, Flags, command


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-exporter", __doc__)
    parser.add_options(ModelOptions)
    parser.add("export_dir", OUTPUT, "holds the numbered versions (default: <run>/export/<format>)")
    parser.add("format", TEXT, "or saved_model_ids, ctranslate2, huggingface", "saved_model")
    parser.add("quantization", TEXT, "or int8, for ctranslate2", "float32")
    parser.add_options(EngineOptions, "shortlist")
    parser.switch(
        "inference_only", "allow a huggingface export that transformers cannot save again"
    )
    flags = parser.parse(argv)
    options = ModelOptions.from_flags(flags)
    folder = flags.export_dir or default_export_dir(options.path, flags.format)
    run, checkpoint = options.find()
    how = flags.format, flags.quantization, flags.decode_hparams, flags.inference_only
    print(export(run, checkpoint, folder, *how, flags.shortlist))
