package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	attemptsMax    = 4
	connectTimeout = 2 * time.Second
	stallAfter     = 10 * time.Second
	// firstRegion is asked when none is configured, and names the right one if it is wrong.
	firstRegion = "us-east-1"
)

// session makes the SDK's client at first use, and turns its errors into ours.
type session struct {
	endpoint   string
	stallAfter time.Duration

	source aws.CredentialsProvider         // set with client
	latest atomic.Pointer[aws.Credentials] // to strike from what a server says

	mu     sync.Mutex
	client *s3.Client
}

func (s *session) connect(ctx context.Context) (*s3.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		return s.client, nil
	}
	// The overall timeout is for the services that give credentials. S3 is watched for stalls.
	transport := awshttp.NewBuildableClient().WithTimeout(s.stallAfter).
		WithDialerOptions(func(d *net.Dialer) { d.Timeout = connectTimeout }).
		WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = deletesInFlightMax })
	cfg, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(transport), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if withAuthorities, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		transport = withAuthorities
	}
	s.source = cfg.Credentials
	s.client = s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.Region = cmp.Or(o.Region, firstRegion)
		if s.endpoint != "" {
			o.BaseEndpoint = &s.endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
		o.Credentials = aws.CredentialsProviderFunc(s.credentials)
		o.HTTPClient = watchedClient{inner: transport.WithTimeout(0), stallAfter: s.stallAfter}
		o.Retryer, o.RetryMaxAttempts = newRetryer(), 0
		// Uploads carry Content-MD5, which every server checks. Many refuse the SDK's trailers.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
	})
	return s.client, nil
}

func backoff(attempt int) time.Duration {
	wait := 50 * time.Millisecond << attempt
	return wait/2 + rand.N(wait/2)
}

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = attemptsMax
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
		o.Retryables = append(o.Retryables, retry.RetryableErrorCode{
			Codes: map[string]struct{}{"ConditionalRequestConflict": {}, "BadDigest": {}},
		})
	})
}

func (s *session) credentials(ctx context.Context) (aws.Credentials, error) {
	found, err := s.source.Retrieve(ctx)
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		err = errors.New("the profile's credential_process failed") // the SDK would quote its output
	}
	if err != nil {
		return found, &requestError{message: "found no AWS credentials in the environment, a profile or a role: " + err.Error()}
	}
	s.latest.Store(&found)
	return found, nil
}

// call runs one request of the SDK's, again in the bucket's own region if it was sent to another.
func call[In, Out any](ctx context.Context, s *session, request func(*s3.Client, context.Context, *In, ...func(*s3.Options)) (*Out, error), input func() *In) (*Out, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	output, err := request(client, ctx, input())
	if moved := s.followRegion(client, err); moved != nil {
		output, err = request(moved, ctx, input())
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), s.translate(err))
	}
	return output, nil
}

func (s *session) followRegion(client *s3.Client, err error) *s3.Client {
	failure, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || (failure.HTTPStatusCode() != http.StatusMovedPermanently && failure.HTTPStatusCode() != http.StatusBadRequest) {
		return nil
	}
	region := failure.Response.Header.Get("X-Amz-Bucket-Region")
	if region == "" || region == client.Options().Region {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client = s3.New(client.Options(), func(o *s3.Options) { o.Region = region })
	return s.client
}

// requestError does not wrap the SDK's error, whose text is long and may quote a credential.
type requestError struct {
	status  int
	message string
}

func (e *requestError) Error() string { return e.message }

func hasStatus(err error, status int) bool {
	failure, ok := errors.AsType[*requestError](err)
	return ok && failure.status == status
}

func (s *session) translate(err error) error {
	if ours, ok := errors.AsType[*requestError](err); ok {
		return ours
	}
	failure := &requestError{message: err.Error()}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		failure.status = response.HTTPStatusCode()
	}
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		if answer.ErrorCode() == "NoSuchKey" {
			return ErrNotFound
		}
		failure.message = strings.TrimSuffix(fmt.Sprintf("S3 answered %d %s: %s", failure.status, answer.ErrorCode(), answer.ErrorMessage()), ": ")
	} else if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		failure.message = fmt.Sprintf("no answer from %s: %v", cmp.Or(s.endpoint, "S3"), withoutURL(unsent.Err))
	}
	if used := s.latest.Load(); used != nil {
		for _, secret := range []string{used.SessionToken, used.SecretAccessKey, used.AccessKeyID} {
			if secret != "" {
				failure.message = strings.ReplaceAll(failure.message, secret, "***")
			}
		}
	}
	return failure
}
