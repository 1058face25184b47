"""One site's part in training an XGBoost classifier. Nothing in it is Roundel's.

usage: site_trainer.py DATA.csv MODEL.json [--columns]

The first line of DATA.csv is skipped, and its last column is the label. With --columns the sites
hold different columns of the same rows, and only rank 0 has the label. XGBoost finds the server by
the variables FEDERATED_*: see docs/federated.md. It prints the predictions for the site's rows.
"""

import argparse

import numpy
import xgboost

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("model")
parser.add_argument("--columns", action="store_true")
options = parser.parse_args()

with xgboost.collective.CommunicatorContext(dmlc_communicator="federated"):
    table = numpy.loadtxt(options.data, delimiter=",", skiprows=1, ndmin=2)
    split = xgboost.core.DataSplitMode.COL if options.columns else xgboost.core.DataSplitMode.ROW
    if options.columns and xgboost.collective.get_rank() != 0:
        data = xgboost.DMatrix(table, data_split_mode=split)
    else:
        data = xgboost.DMatrix(table[:, :-1], label=table[:, -1], data_split_mode=split)
    model = xgboost.train({"objective": "binary:logistic", "max_depth": 3}, data, 10)
    model.save_model(options.model)
    print(*model.predict(data).tolist())
