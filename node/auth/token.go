package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/rpc/pb"
)

// A token is this, its user's ID, "_" and 130 random bits. The prefix lets scanners of leaks know one.
const tokenPrefix = "tarn_"

// Secrets matches users' tokens, and the join tokens that Tarn makes.
var Secrets = regexp.MustCompile(`tarn(_\d+|join)_[a-z2-7]{26,}`)

// NewToken returns one, and what the catalog keeps of it.
func NewToken(user catalog.UserID) (token string, hash []byte) {
	token = fmt.Sprint(tokenPrefix, user, "_", strings.ToLower(rand.Text()))
	return token, hashOf(token)
}

func hashOf(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

func errBadToken() error {
	return pb.Refuse(pb.Code_CODE_UNAUTHENTICATED, "the token is not valid in this cluster, or no longer")
}

// claimedBy is 0 for what cannot be a token.
func claimedBy(token string) catalog.UserID {
	rest, prefixed := strings.CutPrefix(token, tokenPrefix)
	number, _, _ := strings.Cut(rest, "_")
	if id, err := strconv.ParseUint(number, 10, 64); prefixed && err == nil {
		return catalog.UserID(id)
	}
	return 0
}

func signIn(state *catalog.State, token string) (Caller, error) {
	if user, hash := state.Users[claimedBy(token)], hashOf(token); user != nil {
		for _, known := range user.Tokens {
			if subtle.ConstantTimeCompare(known.SHA256, hash) == 1 {
				return Caller{User: user.ID, Token: known.ID}, nil
			}
		}
	}
	return Caller{}, errBadToken()
}
