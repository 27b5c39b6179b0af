"""Serves t2t-translate over HTTP, in LibreTranslate's protocol, with a page to try it."""

import dataclasses
from typing import Annotated

from t2t_repro.base import console
from t2t_repro.base.errors import UserError
from t2t_repro.base.options import PATH, PATHS, TEXT, Kind, of_type
from t2t_repro.base.runtime import handling_stops
from t2t_repro.base.settings import Bounds
from t2t_repro.convert.locating import ModelOptions
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.run.outputs import OUTPUT
from t2t_repro.server.gate import Access, origin_of, read_keys

from .command import Arguments, Flags, command, each

PORT = Kind("N", "a port from 0 to 65535", int, of_type(Annotated[int, Bounds(ge=0, lt=2**16)]))
ORIGIN = Kind("URL", "an origin such as https://example.org, or *", origin_of)


@command
def main(argv: Arguments) -> None:
    parser = Flags("t2t-server", __doc__)
    parser.add("output_dir", each(PATH), "a run, once for each (default: the one in t2t_train/)")
    parser.add("languages", each(TEXT), "as en,de, once for each run, or for those that name none")
    parser.add("glossary", each(PATH), "a table of terms, for the runs whose languages it has")
    parser.add("memory", PATHS, "past translations, for the runs whose languages they have")
    parser.add(
        "writable_memory", OUTPUT, "a .jsonl that /suggest and the page's corrections add to"
    )
    parser.add("host", TEXT, "0.0.0.0 lets other machines in, with a key", "127.0.0.1")
    parser.add("port", PORT, "0 takes any that is free", 5000)
    parser.add("api_key_file", PATH, "keys that clients must give, one on each line")
    parser.switch("allow_anyone", "serve other machines without any key")
    parser.add("allow_origin", each(ORIGIN), "a site whose pages may use it, once for each")
    parser.add_options(ModelOptions, "checkpoint_path", "decode_hparams", "t2t_usr_dir")
    parser.add_options(EngineOptions, quantization="auto")
    flags = parser.parse(argv)
    if flags.allow_anyone and flags.api_key_file:
        parser.error("--allow_anyone and --api_key_file exclude each other")
    if flags.writable_memory and not (flags.allow_anyone or flags.api_key_file):
        parser.error("--writable_memory needs --api_key_file, or --allow_anyone")
    keys = read_keys(flags.api_key_file) if flags.api_key_file else []
    shared = dataclasses.replace(ModelOptions.from_flags(flags), languages=None)
    choices = [dataclasses.replace(shared, output_dir=path) for path in flags.output_dir or [None]]

    from t2t_repro.documents.memory.files import uses_of
    from t2t_repro.documents.memory.writable import WritableMemory
    from t2t_repro.server import serving
    from t2t_repro.server.models import load_models
    from t2t_repro.server.service import Service

    with serving.bound_socket(flags.host, flags.port) as bound:
        if not (keys or flags.allow_anyone or serving.is_loopback(bound)):
            raise UserError(
                f"with --host={flags.host:.100}, anyone who can reach this machine could use the "
                "server. Give --api_key_file, or --allow_anyone if that is what you want."
            )
        engine = EngineOptions.from_flags(flags)
        writable = WritableMemory(flags.writable_memory) if flags.writable_memory else None
        given = flags.languages or [], flags.glossary or [], uses_of(flags.memory or [])
        service = Service(load_models(choices, engine, *given, writable), writable)
        server = serving.server_of(service, Access(keys, flags.allow_origin or []))
        # uvicorn finishes what is in hand, and then passes the signal on to this handler.
        with handling_stops(lambda *_: setattr(server, "should_exit", True)):
            serving.listen(bound)
            console.note(f"Serving {service.catalogue.described()} at {serving.address_of(bound)}")
            server.run([bound])
