"""The flags of t2t-import."""

import dataclasses
import os
from pathlib import Path, PurePath

from t2t_repro.base.errors import UserError
from t2t_repro.base.options import TEXT, Options, flag
from t2t_repro.data.sources import Sources
from t2t_repro.loading.outputs import OUTPUT
from t2t_repro.run.locating import RUNS_ROOT


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImportOptions(Options):
    model: str = flag(TEXT._replace(accept=os.fspath), "a folder, a zip or a Hugging Face name")
    languages: str | None = flag(TEXT, "source and target, as en,de, if the model has a choice")
    prefix: str | None = flag(TEXT, "text to put before each source (default: T5's own task)")
    decode_hparams: str = flag(TEXT, "changes to its search, as repetition_penalty=1", "")
    output_dir: Path | None = flag(OUTPUT, "the new run (default: t2t_train/<the model's name>)")

    def write_run(self) -> Path:
        from t2t_repro.convert.published import runs

        if not self.model:
            raise UserError("give --model: a folder, a zip, or a name such as google-t5/t5-small.")
        languages = Sources(languages=self.languages).language_pair()
        name = PurePath(os.path.abspath(self.model)).name.removesuffix(".zip")  # noqa: PTH100
        path = self.output_dir or RUNS_ROOT / name
        return runs.write_run(
            self.model,
            list(languages) if languages else None,
            self.prefix,
            self.decode_hparams,
            path,
        ).path
