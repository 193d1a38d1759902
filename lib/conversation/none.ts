// Most threads never have a wait or a call, and empty collections of their own would take more than their messages do.

export const NO_ENTRIES: ReadonlyMap<never, never> = new Map<never, never>();

export const NO_MEMBERS: ReadonlySet<never> = new Set<never>();
