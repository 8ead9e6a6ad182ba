"""The "encoded" strategy, for encoder-decoders: it encodes a context once, and batches its continuations."""

from collections.abc import Iterator, Sequence

from torch.nn.utils.rnn import pad_sequence

from mph_tasks.models.scoring.model_access import Model, create_batch
from mph_tasks.models.scoring.plain import sum_token_logprobs
from mph_tasks.models.scoring.requests import Request

PADDING_LABEL = -100  # transformers ignores it


def score_requests(model: Model, requests: Sequence[Request]) -> Iterator[list[float]]:
    for request in requests:
        continuations = request.continuations
        encoder_output = model.get_encoder()(input_ids=create_batch(model, request.context))
        encoder_output["last_hidden_state"] = encoder_output.last_hidden_state.expand(
            len(continuations), -1, -1
        )
        labels = [create_batch(model, token_ids)[0] for token_ids in continuations]
        padded_labels = pad_sequence(labels, batch_first=True, padding_value=PADDING_LABEL)
        logits = model(encoder_outputs=encoder_output, labels=padded_labels, use_cache=False).logits
        yield [
            sum_token_logprobs(rows[: len(token_ids)], token_ids).item()
            for rows, token_ids in zip(logits, continuations, strict=True)
        ]
