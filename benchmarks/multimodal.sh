#!/usr/bin/env bash
# Does a translator use the picture? Trains translators on sources cut to three words, with and
# without their photographs, and compares each pair. Run it in the data folder of docs/results.md.
set -euo pipefail

settings=$(mktemp --suffix .toml)
trap 'rm "$settings"' EXIT
cat >"$settings" <<'TOML'
degradation.keep_first = 3
source.max_subwords = 2000
target.max_subwords = 2000

[training]
epochs = 6
batch_size = 2048
optimizer = "muon"
learning_rate = 8e-3
schedule = "cosine"
warmup_steps = 50
clip_norm = 1.0
weight_decay = 0.1
average_decay = 0.98
stop_on = "loss"
xla = false
TOML

images=(--features features/flickr_resnet50.npz)
gru=(--set model.units=160 --set model.embedding=128)
transformer=(--set model.encoder_layers=1 --set model.decoder_layers=2 --set model.dropout=0.1
    --set model.shared_embeddings=false)

train() { # PRESET OPTION...
    msvdtr-tf fit --preset "$@" --data flickr/en_de --target de --config "$settings" --out "runs/$1"
    msvdtr-tf evaluate "runs/$1" --save "outputs/$1"
}

compare() { # TEXT-ONLY-PRESET MULTIMODAL-PRESET
    msvdtr-tf evaluate "runs/$2" --incongruent --save "outputs/$2-wrong-images"
    msvdtr-tf compare --ref "outputs/$1/references.txt" --lang de --tokenize none \
        outputs/{"$1","$2","$2-wrong-images"}/hypotheses.txt
}

train nmt-cgru "${gru[@]}"
train mmt-init "${gru[@]}" "${images[@]}"
train mmt-attention "${gru[@]}" "${images[@]}"
train nmt-transformer-small "${transformer[@]}"
train mmt-gated "${transformer[@]}" "${images[@]}"

compare nmt-cgru mmt-init
compare nmt-cgru mmt-attention
compare nmt-transformer-small mmt-gated
