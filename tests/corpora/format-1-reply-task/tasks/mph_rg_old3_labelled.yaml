task: mph_rg_old3_labelled
tag: []
class: !function mph_tasks.harness.reply_task.ReplyTask
data: ..
