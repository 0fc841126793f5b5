// If the objects of a literal outlive a collection, as in a process's first burst, V8 makes all later ones in its old generation.
// There a dead one keeps its members alive. These have no such history.

export const youngList = <const Members extends readonly unknown[]>(...members: Members): Members => members;

/** Quick for up to four shapes. Others have a class, which does the same. */
export const young = <Literal extends object>(literal: Literal): Literal => ({ ...literal });
