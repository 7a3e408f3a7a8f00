//go:build shared

package storetest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// MinIO starts the server that .ci/install-s3 installs, and sets the environment as FakeS3 does.
func MinIO(t testing.TB) S3 {
	t.Helper()
	dir, ports := t.TempDir(), freePorts(t, 1)
	return start(t, ports[0], []string{
		"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey,
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off",
	}, "minio", "server", "--address", fmt.Sprintf("127.0.0.1:%d", ports[0]), dir)
}

// SeaweedFS is like MinIO, and takes some seconds longer to start.
func SeaweedFS(t testing.TB) S3 {
	t.Helper()
	args := []string{
		"server", "-dir=" + t.TempDir(), "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=1024", "-volume.max=64", "-s3", "-s3.port.iceberg=0",
	}
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	return start(t, ports[0], []string{"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey}, "weed", args...)
}

func freePorts(t testing.TB, count int) (ports []int) {
	t.Helper()
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer func() { must(t, listener.Close()) }()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

func start(t testing.TB, port int, env []string, program string, args ...string) S3 {
	t.Helper()
	isolate(t)
	home := t.TempDir()
	output, err := os.Create(filepath.Join(home, "output"))
	must(t, err)
	tools := cmp.Or(os.Getenv("TARN_TOOLS"), filepath.Join(os.Getenv("HOME"), ".cache", "tarn-tools"))
	server := exec.Command(filepath.Join(tools, "s3", "bin", program), args...)
	server.Dir, server.Stdout, server.Stderr = home, output, output
	server.Env = append([]string{"HOME=" + home}, env...)
	if err := server.Start(); err != nil {
		t.Fatalf("%v; run .ci/install-s3", err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
		must(t, output.Close())
	})
	endpoint := fmt.Sprintf("http://127.0.0.1:%d", port)
	if err := makeBucket(t.Context(), endpoint); err != nil {
		said, _ := os.ReadFile(output.Name())
		t.Fatalf("%s did not start: %v\n%s", program, err, said)
	}
	return S3{Endpoint: endpoint}
}

func makeBucket(ctx context.Context, endpoint string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &endpoint, UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
	for {
		_, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(Bucket)})
		if err == nil {
			break
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
	// SeaweedFS makes buckets long before it can store data, and holds the first write until then.
	_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: aws.String(Bucket), Key: aws.String("ready"), Body: bytes.NewReader(make([]byte, 1<<20))})
	return err
}
