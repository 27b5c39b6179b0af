"""The least that a user of CTranslate2 would write. Takes model, vocabulary, beam and alpha."""

import os
import sys

import ctranslate2
import sentencepiece

if __name__ == "__main__":
    _, model, vocabulary, beam, alpha = sys.argv
    cores = len(os.sched_getaffinity(0))
    translator = ctranslate2.Translator(model, inter_threads=cores, intra_threads=1)
    pieces = sentencepiece.SentencePieceProcessor(vocabulary)
    sources = pieces.encode(sys.stdin.read().splitlines(), out_type=str)
    settings = {"max_batch_size": 32, "beam_size": int(beam), "length_penalty": float(alpha)}
    for result in translator.translate_batch(sources, max_decoding_length=70, **settings):
        print(pieces.decode(result.hypotheses[0]))
