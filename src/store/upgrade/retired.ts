/** The tables that the upgrade empties. It does without a bad row of theirs. */
export const RETIRED_TABLES: readonly string[] = ['waiter/', 'start/', 'dependent/'];
