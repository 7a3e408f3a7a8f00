package pb

// MemberOwnBits masks the part of a group member's ID in which it differs from its former selves.
// A member that succeeds others takes the place of all that share the rest.
const MemberOwnBits = 1<<24 - 1
