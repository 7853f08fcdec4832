// SPDX-License-Identifier: GPL-2.0
/* Shims for a file system over the page cache. */

#include <linux/fadvise.h>
#include <linux/falloc.h>
#include <linux/filelock.h>
#include <linux/fs.h>
#include <linux/fs_context.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/seq_file.h>
#include <linux/statfs.h>

static const int MAPLE_RS_CONST_FALLOC_FL_KEEP_SIZE = FALLOC_FL_KEEP_SIZE;
static const int MAPLE_RS_CONST_FALLOC_FL_PUNCH_HOLE = FALLOC_FL_PUNCH_HOLE;
static const int MAPLE_RS_CONST_FALLOC_FL_ZERO_RANGE = FALLOC_FL_ZERO_RANGE;
static const fmode_t MAPLE_RS_CONST_FMODE_CAN_ODIRECT = FMODE_CAN_ODIRECT;
static const int MAPLE_RS_CONST_POSIX_FADV_DONTNEED = POSIX_FADV_DONTNEED;

void maple_rs_helper_fc_set_ops(struct fs_context *fc, const struct fs_context_operations *ops)
{
	fc->ops = ops;
}

void **maple_rs_helper_fc_private(struct fs_context *fc)
{
	return &fc->fs_private;
}

struct super_block *maple_rs_helper_fc_super(struct fs_context *fc)
{
	return fc->root->d_sb;
}

void maple_rs_helper_fc_error(struct fs_context *fc, const char *message)
{
	errorfc(fc, "%s", message);
}

const char *maple_rs_helper_fs_param_key(struct fs_parameter *param)
{
	return param->key;
}

const char *maple_rs_helper_fs_param_string(struct fs_parameter *param)
{
	return param->type == fs_value_is_string ? param->string : NULL;
}

void maple_rs_helper_seq_show_option(struct seq_file *m, const char *name, const char *value)
{
	seq_show_option(m, name, value);
}

int maple_rs_helper_kern_path_folder(const char *name, struct path *path)
{
	return kern_path(name, LOOKUP_FOLLOW | LOOKUP_DIRECTORY, path);
}

struct mnt_idmap *maple_rs_helper_mnt_idmap(struct vfsmount *mnt)
{
	return mnt_idmap(mnt);
}

const struct cred *maple_rs_helper_current_cred(void)
{
	return current_cred();
}

void maple_rs_helper_inode_lock(struct inode *inode)
{
	inode_lock(inode);
}

void maple_rs_helper_inode_unlock(struct inode *inode)
{
	inode_unlock(inode);
}

void maple_rs_helper_inode_touch(struct inode *inode)
{
	inode_set_mtime_to_ts(inode, inode_set_ctime_current(inode));
}

void maple_rs_helper_file_accessed(struct file *file)
{
	file_accessed(file);
}

ssize_t maple_rs_helper_generic_write_sync(struct kiocb *iocb, ssize_t count)
{
	return generic_write_sync(iocb, count);
}

struct workqueue_struct *maple_rs_helper_alloc_unbound_workqueue(const char *name)
{
	return alloc_workqueue("%s", WQ_UNBOUND, 0, name);
}

void maple_rs_helper_init_work_onstack(struct work_struct *work, work_func_t func)
{
	INIT_WORK_ONSTACK(work, func);
}

void maple_rs_helper_destroy_work_on_stack(struct work_struct *work)
{
	destroy_work_on_stack(work);
}
