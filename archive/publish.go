package archive

import (
	"context"
	"errors"
	"maps"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/archive/store"
)

// Publish shows a committed version to Paimon's readers. previous is the last that was
// published, or the zero Version. It can be repeated, by any node.
//
// A snapshot file that is already there with other content is no version of this dataset, as the
// catalog commits each number once. It is replaced if stillOwner, which is asked then, agrees.
func (d *Dataset) Publish(ctx context.Context, previous, v *Version, stillOwner func() error) error {
	first := previous.LastSchema() + 1
	if previous.Number() == 0 {
		first = 0
	}
	if err := d.publishSchemas(ctx, first, v.LastSchema()); err != nil {
		return err
	}
	name, content := d.snapshotPath(v.Number()), v.Encode()
	err := d.Store.PutIfAbsent(ctx, name, []byte(content))
	if errors.Is(err, store.ErrExists) {
		if err = stillOwner(); err == nil {
			err = d.ensure(ctx, name, content)
		}
	}
	if err == nil && previous.Number() == 0 {
		err = errors.Join(d.hint(ctx, "EARLIEST", v.Number()), d.Store.Delete(ctx, d.hintPath(givenUpHint)))
	}
	if err != nil {
		return err
	}
	return d.hint(ctx, "LATEST", v.Number())
}

// hint tells Paimon's readers where its snapshots start or end.
func (p Place) hint(ctx context.Context, which string, number int64) error {
	return p.Store.Put(ctx, p.hintPath(which), strconv.AppendInt(nil, number, 10))
}

func (p Place) ensure(ctx context.Context, name, content string) error {
	found, err := p.Store.Get(ctx, name)
	if errors.Is(err, store.ErrNotFound) || err == nil && string(found) != content {
		return p.Store.Put(ctx, name, []byte(content))
	}
	return err
}

// SoundTags are the tag files that were last found right, so that they need not be read again.
type SoundTags map[string]soundTag

type soundTag struct {
	content  string
	modified time.Time
}

// PublishTags makes the branch's tag files be these, which are snapshots by name.
func (p Place) PublishTags(ctx context.Context, tags map[string]string, sound SoundTags) error {
	dir, listed := p.own()+"tag", map[string]time.Time{}
	var dropped []string
	for object, err := range p.Store.List(ctx, dir) {
		if err != nil {
			return err
		} else if name, ok := strings.CutPrefix(path.Base(object.Name), "tag-"); ok && tags[name] == "" {
			dropped = append(dropped, object.Name)
		} else if ok && object.Size == int64(len(tags[name])) {
			listed[name] = object.Modified
		}
	}
	// They go first, since on some disks a name that differs only by case is the same file.
	if err := p.Store.Delete(ctx, dropped...); err != nil {
		return err
	}
	maps.DeleteFunc(sound, func(name string, t soundTag) bool { return t.content != tags[name] || !t.modified.Equal(listed[name]) })
	for name, content := range tags {
		if _, known := sound[name]; known {
			continue
		} else if err := p.ensure(ctx, dir+"/tag-"+name, content); err != nil {
			return err
		} else if modified, was := listed[name]; was {
			sound[name] = soundTag{content, modified}
		}
	}
	return nil
}

// Unpublish removes the snapshot files before one.
func (p Place) Unpublish(ctx context.Context, earliest int64) error {
	var expired []string
	for object, err := range p.Store.List(ctx, p.own()+"snapshot") {
		if err != nil {
			return err
		} else if number, ok := snapshotNumber(object.Name); ok && number < earliest {
			expired = append(expired, object.Name)
		}
	}
	if len(expired) == 0 {
		return nil
	} else if err := p.hint(ctx, "EARLIEST", earliest); err != nil {
		return err
	}
	return p.Store.Delete(ctx, expired...)
}

// Republish writes the latest version's snapshot file, hint and schemas again, if they are not as
// they should be, and stillLatest, which is asked then, agrees.
func (d *Dataset) Republish(ctx context.Context, v *Version, stillLatest func() error) error {
	p := d.Place
	sound, err := d.hasSchemas(ctx, v.LastSchema())
	if err == nil && !sound {
		if err = stillLatest(); err == nil {
			err = d.publishSchemas(ctx, 0, v.LastSchema())
		}
	}
	if err != nil {
		return err
	}
	for _, file := range [][2]string{{p.snapshotPath(v.Number()), v.Encode()}, {p.hintPath("LATEST"), strconv.FormatInt(v.Number(), 10)}} {
		found, err := p.Store.Get(ctx, file[0])
		if errors.Is(err, store.ErrNotFound) || err == nil && string(found) != file[1] {
			if err = stillLatest(); err == nil {
				err = p.Store.Put(ctx, file[0], []byte(file[1]))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// UnpublishStrays removes the snapshot files after the latest version that a dropped dataset of
// the same name was still writing. No version may be published meanwhile.
func (p Place) UnpublishStrays(ctx context.Context, latest *Version) error {
	numbers, err := p.snapshots(ctx)
	for i := len(numbers) - 1; i >= 0 && numbers[i] > latest.Number() && err == nil; i-- {
		var v *Version
		if v, err = load(ctx, p, p.snapshotPath(numbers[i]), decodeVersion); err == nil && v.Owner() < latest.Owner() {
			err = p.Store.Delete(ctx, p.snapshotPath(numbers[i]))
		}
	}
	return err
}
