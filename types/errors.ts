/** Codes in the JSON body of a request that was refused before its run began. */
export type RefusalCode =
  /** 400: the body is not JSON. */
  | "invalid_json"
  /** 400: a field is missing, malformed or past a limit. The message names it. */
  | "invalid_input"
  /** 401: no credential was presented. */
  | "unauthenticated"
  /** 401: the credential was rejected. */
  | "invalid_token"
  /** 403: the caller lacks one of `requiredScopes`. */
  | "insufficient_scope"
  /** 403: `authorize` said no. */
  | "forbidden"
  /** 403: another site made the request with the user's cookies. */
  | "cross_site"
  /** 413: the body is past `limits.bodyBytes` or `limits.jsonValues`. */
  | "body_too_large"
  /** 415: the body is not `application/json`, is compressed, or has an unknown charset. */
  | "unsupported_media_type"
  /** 429: the caller is at their share of `limits`. */
  | "too_many_requests"
  /** 500: a fault of the server, such as a `threadScope` function that threw. */
  | "internal_error"
  /** 503: the identity provider could not be reached. */
  | "auth_unavailable"
  /** 503: the server is at its `limits`, or the thread stayed busy. */
  | "overloaded"
  /** 503: the store could not be reached, or holds the thread in a newer format. */
  | "store_unavailable"
  /** 503: `close()` was called. */
  | "shutting_down";

/**
 * Codes that the middleware puts on `RUN_ERROR`. An `AguiError` thrown by the agent brings its own, and a request that
 * fails after its stream has begun may get a {@link RefusalCode}.
 */
export type RunErrorCode =
  /** The agent threw, or returned what JSON cannot hold. The cause is in the log. */
  | "agent_error"
  /** There is no `agent`, and nothing listens for `io.input`. */
  | "no_agent"
  /** A `before:io.input` gate refused the input. */
  | "vetoed"
  /** The thread already has a run. */
  | "thread_busy"
  /** The turn has written more than `limits.memoryBytes` has room for. */
  | "output_too_large"
  /** `resume` names an unknown interrupt, names one twice or leaves one out. */
  | "invalid_resume"
  /** The turn that asked is gone and cannot be resumed, or its replica lost the thread or the stream. */
  | "turn_lost"
  /** The turn was cancelled, and the client is too old for the cancelled outcome. */
  | "cancelled"
  /** An interrupt could not be stored, so it was not sent. */
  | "store_unavailable"
  /** `close()` ended the run. */
  | "shutting_down";
