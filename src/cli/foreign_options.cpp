#include "cli/foreign_options.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace covey {
namespace {

struct Translation {
  std::string_view words;   ///< with commas between them
  std::string_view option;  ///< of a command that this holds for
  std::string_view advice;  ///< unless it is only that option
};

constexpr std::array kTranslations{
    Translation{"learning-rate,base-lr,initial-learning-rate", "lr"},
    Translation{
        "resume,resume-from,resume-from-checkpoint,ckpt-path,initial-epoch,start-epoch,continue",
        "out", "the same command, with the same --out, continues a run"},
    Translation{"gpus,gpu,num-gpus,n-gpus,devices,cuda,accelerator,nproc-per-node", "device",
                "each rank takes a GPU by itself, so start one for each, as in mpirun -n 4 covey; "
                "--device cuda insists on them"},
    Translation{
        "world-size,nodes,num-nodes,nnodes,rank,local-rank,master-addr,master-port,dist-url,"
        "strategy,distributed",
        "device",
        "the ranks come from the launcher, as in mpirun -n 4 covey, or srun --mpi=pmix covey"},
    Translation{"workers,num-workers,j,pin-memory,prefetch", "data",
                "data is read ahead without being asked; --threads sets the cores that compute"},
    Translation{"no-cuda,cpu", "device", "give --device cpu"},
    Translation{"amp,fp16,bf16,half,mixed-precision", "precision"},
    Translation{"num-epochs,n-epochs,max-epochs,nb-epoch", "epochs"},
    Translation{"bs,b", "batch-size"},
    Translation{"wd,l2", "weight-decay"},
    Translation{"opt,optimiser", "optimizer"},
    Translation{"scheduler,lr-scheduler,lr-schedule", "schedule"},
    Translation{"lr-min,eta-min,minimum-lr,end-lr,final-lr", "min-lr"},
    Translation{"factor,lr-factor,lr-gamma,lr-decay,decay-rate,plateau-factor", "gamma"},
    Translation{"lr-milestones,lr-steps,decay-milestones,boundaries", "milestones"},
    Translation{"lr-step-size,decay-epochs", "step-size"},
    Translation{"model-ema,model-ema-decay,ema-decay,ema-momentum,use-ema", "ema"},
    Translation{"rho,beta1,beta2,beta-1,beta-2,opt-betas", "betas"},
    Translation{"norm-weight-decay,bias-weight-decay", "decay-all"},
    Translation{"criterion,loss-fn", "loss"},
    Translation{"metrics,metric", "monitor",
                "all the scores of the task are given; --monitor chooses the one to go by"},
    Translation{"arch,architecture,net,network,backbone", "model"},
    Translation{"pretrained,weights,checkpoint,load", "init"},
    Translation{"dataset,input,train-dir,train-data,x", "data"},
    Translation{"output,output-dir,save-dir,logdir,log-dir,model-dir,checkpoint-dir,o", "out"},
    Translation{"validation-split,val-split,test-size", "val-fraction"},
    Translation{"validation-data,val-data,val-dir", "val"},
    Translation{"early-stopping,early-stop", "patience"},
    Translation{"clipnorm,grad-clip,gradient-clip-val,max-grad-norm,clip-grad-norm", "clip-norm"},
    Translation{"accumulate-grad-batches,gradient-accumulation-steps,grad-accum", "accumulate"},
    Translation{"image-size,img-size,input-size,imgsz,target-size", "size"},
    Translation{"ignore-index", "ignore-label"},
    Translation{"random-seed,random-state", "seed"},
    Translation{"num-classes,n-classes", "data", "the classes are found in the data"},
    Translation{"shuffle", "no-shuffle", "samples are shuffled unless you give --no-shuffle"},
    Translation{"k-folds,kfold,n-splits,cv", "folds"},
};

}  // namespace

std::string advice_on(std::string flag, const Options& options) {
  flag = lowercase(flag.substr(std::min(flag.size(), flag.find_first_not_of('-'))));
  std::ranges::replace(flag, '_', '-');
  std::vector<std::string_view> names;
  for (const Option& option : options) {
    if (!option.help.empty()) names.push_back(option.name);
  }
  for (const auto& [words, option, advice] : kTranslations) {
    if (std::ranges::count(split_list(words), flag) == 0 || std::ranges::count(names, option) == 0)
      continue;
    return advice.empty() ? fmt::format("; did you mean --{}?", option)
                          : fmt::format("; {}.", advice);
  }
  return suggestion(flag, names, "--", "");
}

}  // namespace covey
