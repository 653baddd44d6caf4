//! From the TypeScript SDK's camelCase back to the names on the wire.
//!
//! Only names that TrueForge defines are changed, and only inside the objects that it defines, so
//! keys in arguments, results, metadata and the like stay as their authors wrote them.

use std::borrow::Cow;

use crate::json::{Json, Kind};

/// The wire's name for a key that the SDK renames.
pub(super) fn wire_name(key: &str) -> Option<&'static str> {
    Some(match key {
        "actionRequiredOnEvents" => "action_required_on_events",
        "agentInfo" => "agent_info",
        "approvalPolicies" => "approval_policies",
        "authUrl" => "auth_url",
        "cacheReadTokens" => "cache_read_tokens",
        "cacheWriteTokens" => "cache_write_tokens",
        "completedAt" => "completed_at",
        "contextTokens" => "context_tokens",
        "costInUsd" => "cost_in_usd",
        "createdAt" => "created_at",
        "durationMs" => "duration_ms",
        "expireAt" => "expire_at",
        "finishReason" => "finish_reason",
        "inputTokens" => "input_tokens",
        "inputTokensBreakdown" => "input_tokens_breakdown",
        "mainThreadModel" => "main_thread_model",
        "maxTokens" => "max_tokens",
        "mcpServers" => "mcp_servers",
        "nextPageToken" => "next_page_token",
        "outputTokens" => "output_tokens",
        "parallelToolCalls" => "parallel_tool_calls",
        "previousPageToken" => "previous_page_token",
        "previousTurnId" => "previous_turn_id",
        "providerSpecificFields" => "provider_specific_fields",
        "reasoningContent" => "reasoning_content",
        "reasoningEffort" => "reasoning_effort",
        "requiredActions" => "required_actions",
        "sandboxId" => "sandbox_id",
        "serverId" => "server_id",
        "serverName" => "server_name",
        "sessionId" => "session_id",
        "sourceEventId" => "source_event_id",
        "threadId" => "thread_id",
        "thresholdTokens" => "threshold_tokens",
        "toolCallId" => "tool_call_id",
        "toolCalls" => "tool_calls",
        "toolDefinitions" => "tool_definitions",
        "toolInfo" => "tool_info",
        "topK" => "top_k",
        "topP" => "top_p",
        "totalCacheReadTokens" => "total_cache_read_tokens",
        "totalCacheWriteTokens" => "total_cache_write_tokens",
        "totalCostInUsd" => "total_cost_in_usd",
        "totalInputTokens" => "total_input_tokens",
        "totalOutputTokens" => "total_output_tokens",
        "totalReasoningTokens" => "total_reasoning_tokens",
        "totalTokens" => "total_tokens",
        "transportType" => "transport_type",
        "turnId" => "turn_id",
        "updatedAt" => "updated_at",
        _ => return None,
    })
}

/// The member with this wire name, in either spelling, unless it is null.
pub(super) fn member<'a>(object: Json<'a>, name: &str) -> Option<Json<'a>> {
    let named = object.members().filter(|(key, _)| wire_name(key).unwrap_or(key) == name);
    named.last().map(|(_, value)| value).filter(|value| !value.is_null())
}

/// Whose words the keys of an object are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keys {
    TrueForge,
    /// TrueForge's, around members of which we know nothing.
    Envelope,
    /// Names of tools, each with an object of TrueForge's.
    Tools,
    /// TrueForge's, in a session object or an agent's spec. These have many, and all are respelt by rule.
    Spec,
    /// Someone else's, all the way down.
    Foreign,
}

impl Keys {
    fn inside(self, name: &str, value: Json<'_>) -> Self {
        match (self, name) {
            (Self::Tools, _) => Self::TrueForge,
            (Self::Envelope | Self::Foreign, _) => Self::Foreign,
            (Self::Spec, "headers" | "metadata" | "schema") => Self::Foreign,
            (Self::Spec, "params") => Self::TrueForge,
            (Self::Spec, _) => Self::Spec,
            (_, "approval_policies") => Self::Tools,
            (_, "input") if value.kind() == Kind::Array => Self::TrueForge,
            (
                _,
                "action"
                | "input_tokens_breakdown"
                | "main_thread_model"
                | "mcp_servers"
                | "metrics"
                | "model"
                | "output"
                | "params"
                | "parent"
                | "policies"
                | "policy"
                | "required_actions"
                | "state"
                | "tool_calls"
                | "tool_info"
                | "trigger"
                | "usage",
            ) => Self::TrueForge,
            _ => Self::Foreign,
        }
    }
}

/// Appends `value` with the wire's names. Strings and numbers are copied as they were written.
pub(super) fn write_renamed(out: &mut String, value: Json<'_>, keys: Keys) {
    match value.kind() {
        Kind::Object if keys != Keys::Foreign => {
            out.push('{');
            for (key, inner) in value.pairs() {
                separate(out);
                let written = key.spelling().unwrap_or_default();
                let name = match keys {
                    Keys::Spec => snake_case(written).into(),
                    Keys::Tools => Cow::from(written),
                    _ => wire_name(written).unwrap_or(written).into(),
                };
                out.extend(["\"", &name, "\":"]);
                write_renamed(out, inner, keys.inside(&name, inner));
            }
            out.push('}');
        }
        Kind::Array if keys != Keys::Foreign => {
            out.push('[');
            for item in value.items() {
                separate(out);
                write_renamed(out, item, keys);
            }
            out.push(']');
        }
        _ => out.push_str(value.raw()),
    }
}

/// A key with escapes is none of TrueForge's, and stays as it is.
fn snake_case(key: &str) -> String {
    let respelt = |char: char| match char.is_ascii_uppercase() {
        true => [Some('_'), Some(char.to_ascii_lowercase())],
        false => [None, Some(char)],
    };
    if key.contains('\\') { key.to_owned() } else { key.chars().flat_map(respelt).flatten().collect() }
}

/// Puts a comma before every member or item but the first.
pub(super) fn separate(out: &mut String) {
    if !out.ends_with(['{', '[']) {
        out.push(',');
    }
}
