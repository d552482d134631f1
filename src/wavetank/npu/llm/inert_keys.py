"""Keys of a model's files that change neither its logits nor its tokens, whatever their values."""


def _keys(*groups: str) -> frozenset[str]:
    return frozenset(" ".join(groups).split())


_PROVENANCE = "transformers_version _commit_hash _from_model_config _name_or_path name_or_path"
_EXTRA_OUTPUTS = "output_attentions output_hidden_states output_scores output_logits return_dict_in_generate"

CONFIG = _keys(
    _PROVENANCE,
    _EXTRA_OUTPUTS,
    "architectures finetuning_task task_specific_params prefix model_name return_dict output_past",
    # Notes that other tools leave.
    "is_llama_config transformers.js_config unsloth_version unsloth_fixed",
    # The host computes in float32, and these choose only how `transformers` arrives at the same values.
    "dtype torch_dtype use_bfloat16 torchscript tf_legacy_loss pretraining_tp reorder_and_upcast_attn",
    "attn_implementation _attn_implementation _attn_implementation_autoset _flash_attn_2_enabled",
    "use_flash_attn use_flash_attention_2 chunk_size_feed_forward",
    # Training.
    "initializer_range gradient_checkpointing attention_dropout attn_pdrop embd_pdrop resid_pdrop loss_type",
    # Other heads, and encoders.
    "id2label label2id num_labels _num_labels problem_type classifier_dropout summary_type summary_use_proj",
    "summary_activation summary_first_dropout summary_proj_to_labels is_decoder tie_encoder_decoder",
    "cross_attention_hidden_size sep_token_id unk_token_id",
    # Left over in GPT-2's files from its forerunner.
    "n_ctx n_special predict_special_tokens",
)

GENERATION = _keys(
    _PROVENANCE,
    _EXTRA_OUTPUTS,
    # The caller's `temperature` and `max_tokens` always take the place of these.
    "do_sample temperature max_length max_new_tokens",
    # Batches, encoders and beams, none of which we have.
    "pad_token_id decoder_start_token_id length_penalty early_stopping",
    # These change only the speed, or no choice of a token.
    "use_cache max_cache_len prefill_chunk_size low_memory compile_config",
    "num_assistant_tokens num_assistant_tokens_schedule assistant_confidence_threshold assistant_lookbehind",
    "disable_compile attn_implementation target_lookbehind renormalize_logits remove_invalid_values",
    # Notes that other tools leave.
    "chat_format trust_remote_code",
)

TOKENIZER = _keys(
    _PROVENANCE,
    "backend is_local local_files_only use_fast from_slow trust_remote_code processor_class vocab_size",
    "tokenizer_file vocab_file merges_file special_tokens_map_file added_tokens_file full_tokenizer_file",
    # We neither pad nor truncate.
    "model_max_length max_len max_length padding padding_side pad_to_multiple_of pad_token_type_id",
    "truncation truncation_side truncation_strategy stride model_input_names return_token_type_ids",
    # Where there is a tokenizer.json, `transformers` goes by that and leaves these aside.
    "add_bos_token add_eos_token add_prefix_space legacy errors sp_model_kwargs",
    "spaces_between_special_tokens use_default_system_prompt trim_offsets",
    # Reading a chat back, and logging.
    "response_template response_schema chat_control_tokens verbose",
)
