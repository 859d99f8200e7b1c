/**
 * The checks that the fixture passes directly and not through belay. `suite` and `upstream` say in
 * which pairings of revisions; one that is left out means either.
 */
export const SERVER_EXCEPTIONS = [];
